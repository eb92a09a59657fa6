//! Waypost beside other gateways: the same upstream, the same load, the same cores, in turns.

mod contenders;
mod load;
mod upstream;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use sqlx::PgPool;

use self::contenders::Gateway;
use self::load::{Load, Measured};

const WHOLE: Load = Load {
    model: "whole",
    connections: 64,
    prompt_bytes: 340,
};
const SINGLE: Load = Load {
    connections: 1,
    ..WHOLE
};
const LOADS: [Load; 5] = [
    WHOLE,
    Load {
        model: "stream",
        ..WHOLE
    },
    SINGLE,
    Load {
        prompt_bytes: 50_000,
        ..SINGLE
    },
    Load {
        prompt_bytes: 500_000,
        ..SINGLE
    },
];
const SLOW: Load = Load {
    model: "slow",
    connections: 2000,
    ..WHOLE
};

/// A name, an index into [`LOADS`], the figure, and its decimals.
type Row = (&'static str, usize, fn(&Measured) -> f64, usize);

const ROWS: [Row; 9] = [
    (
        "Whole replies a second, 64 connections",
        0,
        Measured::rate,
        0,
    ),
    ("… their 99th percentile, ms", 0, |one| one.p99_ms, 1),
    ("Streams a second, 64 connections", 1, Measured::rate, 0),
    ("Median at 1 connection, ms", 2, |one| one.median_ms, 2),
    ("… with a prompt of 50 KB", 3, |one| one.median_ms, 2),
    ("… with a prompt of 500 KB", 4, |one| one.median_ms, 2),
    (
        "Memory of its own process under streams, MB",
        1,
        |one| one.memory.0,
        0,
    ),
    ("… without its mapped files, MB", 1, |one| one.allocated, 0),
    (
        "Memory of its workers or its Postgres, MB",
        1,
        |one| one.memory.1,
        0,
    ),
];

#[derive(clap::Args)]
pub struct Options {
    /// A release build
    #[arg(long, value_name = "FILE")]
    waypost: PathBuf,
    /// A Python environment with the packages of `evals/peers.txt`
    #[arg(long, value_name = "FOLDER")]
    peers: PathBuf,
    /// Of one measurement
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u8).range(1..))]
    seconds: u8,
    /// Each figure is the median of this many
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Leave out LiteLLM, the million requests and the slow streams
    #[arg(long)]
    quick: bool,
}

#[tokio::main(flavor = "current_thread")]
pub async fn print(options: Options) -> Result<()> {
    let folder = crate::server::scratch_folder()?;
    tokio::select! {
        measured = measure(&options, folder.path()) => measured,
        _ = tokio::signal::ctrl_c() => bail!("Stopped."),
    }
}

async fn measure(options: &Options, folder: &Path) -> Result<()> {
    let nginx = contenders::nginx(upstream::start(folder).await?);
    let (waypost, ledger) = contenders::waypost(&options.waypost, folder).await?;
    let mut gateways = vec![
        waypost,
        contenders::tensorzero(&options.peers, folder).await?,
    ];
    if !options.quick {
        gateways.push(contenders::litellm(&options.peers, folder).await?);
    }
    gateways.push(nginx);

    let (mut replies, mut notes) = (0, Vec::new());
    if !options.quick {
        notes.push(endure(&gateways[0], &mut replies, folder).await?);
    }
    replies += compare(&gateways, options, folder).await?;
    if !options.quick {
        let slow = SLOW
            .put_on(&gateways[0], upstream::SLOW_SECONDS * 3 / 2, folder)
            .await?;
        replies += slow.replies;
        let Measured {
            replies,
            errors,
            memory: (memory, _),
            ..
        } = slow;
        notes.push(format!(
            "{} slow streams at once: {replies} ended, with {errors} errors, in {memory:.0} MB.",
            SLOW.connections
        ));
    }
    notes.push(check_ledger(&ledger, replies).await?);
    notes.push(format!(
        "Flushing one page to this disk takes {:.2} ms.",
        flush_ms(folder)?
    ));
    println!("\n- {}", notes.join("\n- "));
    Ok(())
}

/// Prints the table, and gives the number of Waypost's replies.
async fn compare(gateways: &[Gateway], options: &Options, folder: &Path) -> Result<u64> {
    let mut results: Vec<[Vec<Measured>; LOADS.len()]> =
        gateways.iter().map(|_| Default::default()).collect();
    for round in 1..=options.rounds {
        eprintln!("Round {round} of {}…", options.rounds);
        for (at, load) in LOADS.into_iter().enumerate() {
            for (gateway, results) in gateways.iter().zip(&mut results) {
                let measured = load.put_on(gateway, options.seconds.into(), folder).await?;
                ensure!(
                    measured.errors == 0,
                    "{} failed {} requests.",
                    gateway.name,
                    measured.errors
                );
                results[at].push(measured);
            }
        }
    }
    let names: Vec<_> = gateways.iter().map(|gateway| gateway.name).collect();
    println!(
        "| Measure | {} |\n|---|{}",
        names.join(" | "),
        "--:|".repeat(names.len())
    );
    for (name, at, figure, decimals) in ROWS {
        let cells = results.iter().map(|results| {
            let (lowest, median, highest) = spread(results[at].iter().map(figure).collect());
            format!("{median:.decimals$} ({lowest:.decimals$}–{highest:.decimals$})")
        });
        println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
    }
    Ok(results[0]
        .iter()
        .flatten()
        .map(|measured| measured.replies)
        .sum())
}

/// From the start of the process.
async fn endure(waypost: &Gateway, replies: &mut u64, folder: &Path) -> Result<String> {
    eprintln!("A million requests…");
    let mut marks = Vec::new();
    for (mark, seconds) in [(100_000, 4), (1_000_000, 10)] {
        let (mut memory, mut allocated) = (0.0, 0.0);
        while *replies < mark {
            let measured = WHOLE.put_on(waypost, seconds, folder).await?;
            ensure!(
                measured.errors == 0,
                "Waypost failed {} requests.",
                measured.errors
            );
            (*replies, memory, allocated) = (
                *replies + measured.replies,
                measured.memory.0,
                measured.allocated,
            );
        }
        marks.push(format!(
            "{memory:.1} MB ({allocated:.1} without mapped files) at {replies} requests"
        ));
    }
    Ok(format!(
        "Waypost's own memory under whole replies: {}.",
        marks.join(", and ")
    ))
}

/// There are more steps than replies, since wrk hangs up on those under way when its time is over.
async fn check_ledger(ledger: &PgPool, replies: u64) -> Result<String> {
    let counts = "SELECT count(*) FILTER (WHERE status = 'done' AND cost_usd > 0),
                         count(*) FILTER (WHERE status IN ('failed', 'interrupted')),
                         sum(cost_usd) = (SELECT sum(cost_usd) FROM spend_days) FROM steps";
    let (priced, failed, adds_up): (i64, i64, bool) =
        sqlx::query_as(counts).fetch_one(ledger).await?;
    let note = format!(
        "For Waypost's {replies} replies, its ledger has {priced} priced steps and {failed} failed ones."
    );
    ensure!(
        priced.unsigned_abs() >= replies && failed == 0 && adds_up,
        "The ledger is wrong. {note}"
    );
    Ok(note)
}

/// The least that a commit can take.
fn flush_ms(folder: &Path) -> Result<f64> {
    let file = File::create(folder.join("flushed"))?;
    let flush = |_| {
        let began = Instant::now();
        file.write_all_at(&[1; 8192], 0)?;
        file.sync_data()
            .map(|()| 1000.0 * began.elapsed().as_secs_f64())
    };
    Ok(spread((0..1001).map(flush).collect::<Result<_, _>>()?).1)
}

/// The lowest, the median and the highest.
fn spread(mut figures: Vec<f64>) -> (f64, f64, f64) {
    figures.sort_by(f64::total_cmp);
    (
        figures[0],
        figures[figures.len() / 2],
        figures[figures.len() - 1],
    )
}
