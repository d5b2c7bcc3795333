//! Files with many rows for each key and window, which take the paths that handle whole batches.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{COPY, Folder};

const LENGTH: i64 = 4000;

const WISDOM: &str = "def stream In; def stream Out;
    from In partition by k window.tumbling(4000) aggregate count() as n, sum(x) as total, max(y) as most
    select k, window_start, n, total, most, ts insert into Out;";

const SQL: &str = r#"CREATE STREAM "In" (ts BIGINT, k VARCHAR, x DOUBLE, y INT);
    CREATE STREAM "Out" ("k" VARCHAR, "window_start" BIGINT, "n" INT, "total" DOUBLE, "most" INT, "ts" BIGINT);
    CREATE PUMP p STARTED OPTIONS (length '4000') AS INSERT INTO "Out"
    SELECT STREAM k, UNIX_TIMESTAMP(TUMBLE_START(ROWTIME, INTERVAL $(length) MILLISECOND)), COUNT(*), SUM(x), MAX(y), MAX(ts)
    FROM "In" GROUP BY k, TUMBLE(ROWTIME, INTERVAL $(length) MILLISECOND);"#;

#[test]
fn windows_fold_their_rows_in_order_from_text_and_from_a_dictionary() {
    let (mut rng, mut csv) = (fastrand::Rng::with_seed(12), String::from("ts,k,x,y\n"));
    let mut windows: BTreeMap<(i64, String), (i64, f64, i64, i64)> = BTreeMap::new();
    for ts in 0..30_000 {
        // Some keys are rare, and so open their windows late. Every seventh is too long to be packed.
        let number = rng.u32(..40) * rng.u32(..40) / 30;
        let key = if number % 7 == 0 { format!("a key of some length {number}") } else { format!("k{number}") };
        let (x, y) = (f64::from(rng.u32(..1_000_000)) / 1000.0 + 0.0005, rng.i64(0..1000));
        let x: f64 = format!("{x:.4}").parse().unwrap();
        csv += &format!("{ts},{key},{x},{y}\n");
        let (n, total, most, last) = windows.entry((ts / LENGTH * LENGTH, key)).or_default();
        (*n, *total, *most, *last) = (*n + 1, *total + x, y.max(*most), ts);
    }
    let row = |((start, k), (n, total, most, ts))| json!({"k": k, "window_start": start, "n": n, "total": total, "most": most, "ts": ts});
    let expected: Vec<Value> = windows.into_iter().map(row).collect();
    let folder = Folder::with(&[("p.wisdomql", WISDOM), ("p.sql", SQL), ("copy.wisdomql", COPY), ("in.csv", &csv)]);
    folder.weir("run copy.wisdomql --input In=in.csv --output Out=in.parquet").expect(0, &[]);
    for (program, file) in
        [("p.wisdomql", "in.csv"), ("p.wisdomql", "in.parquet"), ("p.sql", "in.csv"), ("p.sql", "in.parquet")]
    {
        let printed =
            folder.run(&format!("{program} --input In={file} --time ts --output Out=-")).expect(0, &[]).stdout;
        let mut found: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        found.sort_by_key(|row| (row["window_start"].as_i64(), row["k"].as_str().map(String::from)));
        assert!(found == expected, "{program} on {file}");
    }
}
