//! What fuzzing has found.

use weir::host::Checkpoint;

use crate::harness::System;

/// What lies inside the compression and the checksum of a checkpoint of these programs.
fn saved(programs: &[(&str, &str)]) -> Vec<u8> {
    postcard::to_stdvec(&System::start(1, programs).host.checkpoint().unwrap().wait().unwrap()).unwrap()
}

#[test]
fn a_checkpoint_without_a_clock_is_refused() {
    // A list of one clock: for no app, and not started.
    let (bytes, clocks) = (saved(&[]), postcard::to_stdvec(&[("", i64::MIN, 0_u8, 0_u8, i64::MIN)][..]).unwrap());
    let at = memchr::memmem::find(&bytes, &clocks).unwrap();
    let without = [&bytes[..at], &[0], &bytes[at + clocks.len()..]].concat();
    assert!(
        postcard::from_bytes::<Checkpoint>(&bytes).is_ok() && postcard::from_bytes::<Checkpoint>(&without).is_err()
    );
}

#[test]
fn a_checkpoint_with_a_hop_of_nothing_is_refused() {
    let program = "def stream In; def stream Out; from In window.hopping(50, 25) insert into Out;";
    let mut bytes = saved(&[("app.wisdomql", program)]);
    let at = memchr::memmem::rfind(&bytes, &postcard::to_stdvec(&[50_i128, 25]).unwrap()).unwrap();
    bytes[at + 1] = 0;
    let mut host = System::start(1, &[]).host;
    let restored = host.restore(postcard::from_bytes(&bytes).unwrap()).and_then(|()| Ok(host.runtime.drain()?));
    assert!(restored.unwrap_err().to_string().contains("cannot be restored"));
}

#[cfg(feature = "sql")]
#[test]
fn a_checkpoint_that_lacks_a_schema_that_it_names_is_refused() {
    let bytes = saved(&[("app.sql", "CREATE SCHEMA dam; CREATE STREAM dam.s (n INT);")]);
    let refusals = memchr::memmem::find_iter(&bytes, b"DAM").filter_map(|at| {
        let misnamed = [&bytes[..at], b"J", &bytes[at + 1..]].concat();
        System::start(1, &[]).host.restore(postcard::from_bytes(&misnamed).unwrap()).err()
    });
    assert_eq!(refusals.filter(|refusal| refusal.to_string().contains("a schema or a pump that they lack")).count(), 2);
}

#[cfg(feature = "sql")]
#[test]
fn a_checkpoint_whose_rows_do_not_fit_their_view_is_refused() {
    const ROWS: u8 = 29;
    let script = "CREATE STREAM s (a INT); CREATE MATERIALIZED VIEW v AS SELECT a FROM s; INSERT INTO s VALUES ";
    let values: Vec<_> = (0..ROWS).map(|row| format!("({row})")).collect();
    let bytes = saved(&[("app.sql", &(script.to_owned() + &values.join(", ")))]);
    let mut refusals = memchr::memchr_iter(ROWS, &bytes).filter_map(|at| {
        let miscounted = postcard::from_bytes(&[&bytes[..at], &[ROWS + 1], &bytes[at + 1..]].concat()).ok()?;
        let mut host = System::start(1, &[]).host;
        host.restore(miscounted).and_then(|()| Ok(host.runtime.drain()?)).err()
    });
    assert!(refusals.any(|refusal| refusal.to_string().contains("do not fit the columns")));
}
