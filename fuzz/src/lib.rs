//! What the fuzz targets check. Each function takes any bytes, and panics if weir does or if it disagrees with an oracle.

pub mod chunks;
pub mod csv;
pub mod json;
pub mod programs;
pub mod seeds;
pub mod stored;
pub mod texts;

#[cfg(test)]
mod tests {
    use super::*;

    /// A seed that failed would stop its target at the start.
    #[test]
    fn every_target_passes_its_seeds() {
        type Check = fn(&[u8]);
        let targets: [(&str, Check); 11] = [
            ("checkpoint", stored::checkpoint),
            ("csv", csv::check),
            ("journal", stored::journal),
            ("json", json::check),
            ("log", json::log),
            ("pcap", chunks::pcap),
            ("sql", programs::sql),
            ("terms", texts::terms),
            ("time", texts::time),
            ("wire", stored::wire),
            ("wisdom", programs::wisdom),
        ];
        for (target, check) in targets {
            let seeds = seeds::of(target);
            assert!(!seeds.is_empty(), "{target} has no seeds");
            seeds.iter().for_each(|seed| check(seed));
        }
    }
}
