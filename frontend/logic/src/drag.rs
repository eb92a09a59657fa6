//! The geometry of dragging one card of a list to another place.

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Debug, Clone)]
pub struct Drag {
    /// The index of the card that is dragged.
    pub from: usize,
    pub grabbed_at: Point,
    pub pointer: Point,
    /// The centre of each card when the drag began.
    pub places: Vec<Point>,
}

impl Drag {
    /// Returns the index of the place that is nearest to the dragged card.
    pub fn to(&self) -> usize {
        let centre = self.centre();
        let distance = |index: &usize| {
            let place = self.places[*index];
            (place.x - centre.x).hypot(place.y - centre.y)
        };
        let nearest = (0..self.places.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
        nearest.unwrap_or(self.from)
    }

    /// Returns how far a card is drawn from its place. The dragged card follows the pointer, and
    /// those that it has passed make room.
    pub fn shift(&self, index: usize) -> Option<Point> {
        let to = self.to();
        let drawn_at = if index == self.from {
            self.centre()
        } else if (self.from..=to).contains(&index) {
            self.places[index - 1]
        } else if (to..self.from).contains(&index) {
            self.places[index + 1]
        } else {
            return None;
        };
        let place = self.places[index];
        Some(Point {
            x: drawn_at.x - place.x,
            y: drawn_at.y - place.y,
        })
    }

    fn centre(&self) -> Point {
        let start = self.places[self.from];
        Point {
            x: start.x + self.pointer.x - self.grabbed_at.x,
            y: start.y + self.pointer.y - self.grabbed_at.y,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Drags one of three cards that are 100 apart, and returns each card's shift.
    fn shifts(from: usize, by: f64) -> [Option<f64>; 3] {
        let point = |x| Point { x, y: 0.0 };
        let drag = Drag {
            from,
            grabbed_at: point(7.0),
            pointer: point(7.0 + by),
            places: [0.0, 100.0, 200.0].map(point).to_vec(),
        };
        [0, 1, 2].map(|index| drag.shift(index).map(|shift| shift.x))
    }

    #[test]
    fn a_card_makes_room_once_it_is_passed_halfway() {
        assert_eq!(shifts(0, 40.0), [Some(40.0), None, None]);
        assert_eq!(shifts(0, 60.0), [Some(60.0), Some(-100.0), None]);
        assert_eq!(shifts(2, -500.0), [Some(100.0), Some(100.0), Some(-500.0)]);
    }
}
