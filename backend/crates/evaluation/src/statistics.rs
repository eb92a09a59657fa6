//! A metric's value and its 95% interval, from one sample for each case. Pure.

use waypost_api::Figure;

const Z: f64 = 1.959_964;
const RESAMPLES: usize = 1000;

#[derive(Clone, Copy)]
pub enum Statistic {
    /// The mean of samples from 0 to 1.
    Rate,
    Mean,
    Quantile(f64),
    /// Each sample is the probability of the answer that was given, negated if that was wrong.
    CalibrationError,
}

impl Statistic {
    /// A rate of zeros and ones has Wilson's interval. Any other has a percentile bootstrap, which is the same for the same samples.
    pub fn figure(self, samples: &[f64]) -> Option<Figure> {
        let (n, count) = (samples.len(), samples.len() as f64);
        let value = (n > 0).then(|| self.of(&mut samples.to_vec()))?;
        if matches!(self, Self::Rate) && samples.iter().all(|sample| sample.fract() == 0.0) {
            let (middle, scale) = (value + Z * Z / (2.0 * count), 1.0 + Z * Z / count);
            let reach = Z * (value * (1.0 - value) / count + Z * Z / (4.0 * count * count)).sqrt();
            return Some(Figure {
                value,
                n,
                low: ((middle - reach) / scale).clamp(0.0, value),
                high: ((middle + reach) / scale).clamp(value, 1.0),
            });
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut resample = || {
            (0..n)
                .map(|_| samples[random.usize(..n)])
                .collect::<Vec<_>>()
        };
        let mut values: Vec<_> = (0..RESAMPLES).map(|_| self.of(&mut resample())).collect();
        let [low, high] = [0.025, 0.975].map(|share| Self::Quantile(share).of(&mut values));
        Some(Figure {
            value,
            n,
            low: low.min(value),
            high: high.max(value),
        })
    }

    fn of(self, samples: &mut [f64]) -> f64 {
        let count = samples.len() as f64;
        match self {
            Self::Rate | Self::Mean => samples.iter().sum::<f64>() / count,
            Self::Quantile(share) => {
                *samples
                    .select_nth_unstable_by(
                        ((share * count).ceil() as usize).max(1) - 1,
                        f64::total_cmp,
                    )
                    .1
            }
            Self::CalibrationError => {
                let mut gaps = [0.0; 10];
                for sample in samples {
                    gaps[((sample.abs() * 10.0) as usize).min(9)] +=
                        sample.abs() - f64::from(*sample > 0.0);
                }
                gaps.iter().map(|gap| gap.abs()).sum::<f64>() / count
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded(statistic: Statistic, samples: &[f64]) -> [f64; 3] {
        let Figure {
            value, low, high, ..
        } = statistic.figure(samples).unwrap();
        [value, low, high].map(|figure| (figure * 1000.0).round() / 1000.0)
    }

    #[test]
    fn figures_agree_with_those_worked_by_hand() {
        assert_eq!(
            rounded(
                Statistic::Rate,
                &[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0]
            ),
            [0.8, 0.49, 0.943]
        );
        assert_eq!(rounded(Statistic::Rate, &[0.0; 12]), [0.0, 0.0, 0.242]);
        let hundred: Vec<_> = (1..=100).map(f64::from).collect();
        assert_eq!(
            [0.5, 0.95].map(|share| rounded(Statistic::Quantile(share), &hundred)[0]),
            [50.0, 95.0]
        );
        // The normal approximation is 50.5 ± 5.7.
        let [mean, low, high] = rounded(Statistic::Mean, &hundred);
        assert!(
            mean == 50.5 && (44.0..46.0).contains(&low) && (55.0..57.0).contains(&high),
            "{low} {high}"
        );
        assert_eq!(
            rounded(Statistic::CalibrationError, &[0.75, 0.75, 0.75, -0.75])[0],
            0.0
        );
        assert_eq!(
            rounded(Statistic::CalibrationError, &[1.0, -1.0, 0.6, 0.6])[0],
            0.45
        );
        assert_eq!(Statistic::Mean.figure(&[]), None);
    }
}
