//! What weir writes and reads back: batches on the wire, checkpoints and the journal.

use std::fs;
use std::sync::LazyLock;

use weir::host::Checkpoint;
use weir::journal::{Error, FIRST_POSITION, Folder, Journal, Reader, Record};
use weir::operators::data::Batch;

use crate::programs::Run;
use crate::seeds::{STATE, repository};

/// The first segment of a journal, within its state folder.
pub(crate) const SEGMENT: &str = "journal/00000000000000000001.journal";

/// How many bytes say what kind of file a segment is.
const SIGNATURE: usize = 12;

/// Every row of a batch that is accepted can be read, and the batch can be sent on unchanged.
pub fn wire(data: &[u8]) {
    let Ok(batch) = postcard::from_bytes::<Batch>(data) else { return };
    let rows = |batch: &Batch| {
        let row = |row| format!("{:?} {:?} {}", batch.stamp(row).to_stamp(), batch.row(row), batch.group_end(row));
        (0..batch.len()).map(row).collect::<Vec<_>>()
    };
    assert_eq!(rows(&postcard::from_bytes(&postcard::to_stdvec(&batch).unwrap()).unwrap()), rows(&batch));
}

/// A checkpoint is refused, or can be restored and taken again. The input is what lies inside its compression and its
/// checksum, which no mutation would get past.
pub fn checkpoint(data: &[u8]) {
    _ = Checkpoint::from_bytes(data);
    let Ok(saved) = postcard::from_bytes(data) else { return };
    let mut run = Run::start(1, Default::default());
    if run.host.restore(saved).is_ok()
        && let Ok(again) = run.host.checkpoint().and_then(|pending| pending.wait())
    {
        Checkpoint::from_bytes(&again.to_bytes().unwrap()).unwrap();
    }
}

/// The records before a position, as text.
fn records(folder: &Folder, end: u64) -> Result<Vec<String>, Error> {
    Reader::open(folder, FIRST_POSITION..end)?.map(|record| Ok(format!("{:?}", record?))).collect()
}

/// A segment is refused, or its records are those that were written as far as its bytes are. Checksums do not stop the
/// fuzzer from forging later ones. A segment that is only cut short opens, and takes a new record.
pub fn journal(data: &[u8]) {
    static WRITTEN: LazyLock<Vec<u8>> = LazyLock::new(|| fs::read(repository(STATE).join(SEGMENT)).unwrap());
    let scratch = tempfile::tempdir().unwrap();
    let folder = Folder::new(scratch.path());
    fs::create_dir(scratch.path().join("journal")).unwrap();
    let open = |bytes: &[u8]| {
        fs::write(scratch.path().join(SEGMENT), bytes).unwrap();
        let (journal, _) = Journal::open(&folder)?;
        Ok::<_, Error>((records(&folder, journal.position())?, journal))
    };
    let damaged = open(data);
    let intact = &data[..data.iter().zip(&*WRITTEN).take_while(|(found, written)| found == written).count()];
    let Ok((first, mut journal)) = open(intact) else { return assert!(intact.len() < SIGNATURE) };
    let end = journal.position();
    assert_eq!(first, records(&Folder::new(repository(STATE)), end).unwrap());
    assert!(damaged.iter().flat_map(|(read, _)| read).zip(&first).all(|(read, written)| read == written));
    let (author, offsets, items) = Default::default();
    journal.append(&Record { positions: end..end + 1, time: 0, author, token: None, offsets, items }).unwrap();
    journal.sync().unwrap();
    let (reopened, torn) = Journal::open(&folder).unwrap();
    assert_eq!((reopened.position(), torn, records(&folder, end + 1).unwrap().len()), (end + 1, 0, first.len() + 1));
}
