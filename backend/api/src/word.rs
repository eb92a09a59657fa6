//! Provides the macro for enums whose values are one word on the wire, in Postgres, in metric
//! labels and in the browser.

/// Declares an enum from `Variant = "word"` pairs, with `ALL`, `as_str`, `from_word` and `Display`.
///
/// The word is matched as a `tt`, because utoipa cannot see into a `literal`.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $variant:ident = $word:tt,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "server", derive(utoipa::ToSchema, sqlx::Type))]
        #[cfg_attr(feature = "server", sqlx(type_name = "text"))]
        pub enum $name {
            $(
                $(#[$attribute])*
                #[serde(rename = $word)]
                #[cfg_attr(feature = "server", sqlx(rename = $word))]
                $variant,
            )+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }

            pub fn from_word(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|known| known.as_str() == word)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}

pub(crate) use words;
