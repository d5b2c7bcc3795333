//! Writes one benchmark input to standard output.

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use weir_workloads::{changes, rules, ticks};

const USAGE: &str = "expected one of
  generate ticks ROWS csv|jsonl SHAPE    ticks; the usual SHAPE is `standard`
  generate changes ROWS EVERY            a threshold change for EVERY so many of ROWS ticks
  generate rules COUNT                   alert rules as CSV
  generate pumps COUNT                   the same rules as a SQL script";

fn generate(arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let out = &mut BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match arguments {
        ["ticks", rows, format, shape] => ticks::write(out, rows.parse()?, format.parse()?, shape.parse()?)?,
        ["changes", rows, every] => changes::write(out, rows.parse()?, every.parse()?)?,
        ["rules", count] => rules::write_table(out, count.parse()?)?,
        ["pumps", count] => rules::write_pumps(out, count.parse()?)?,
        _ => return Err(USAGE.into()),
    }
    Ok(out.flush()?)
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    match generate(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("generate {}: {error}", arguments.join(" "));
            ExitCode::FAILURE
        }
    }
}
