//! Helpers for declaring arguments, which several commands share.

use clap::builder::PossibleValuesParser;

use super::client::ServerArgs;

/// The arguments of a command that prints something which the server knows.
#[derive(clap::Args)]
pub struct ReportArgs {
    /// Print JSON instead of text
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub server: ServerArgs,
}

/// Returns a parser that accepts the name of any of these variants, and lists them in the help.
pub fn one_of<T: Copy>(variants: &[T], name: fn(T) -> &'static str) -> PossibleValuesParser {
    PossibleValuesParser::new(variants.iter().copied().map(name))
}
