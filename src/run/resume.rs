//! `weir run --state`: checkpoints from which a run that was cut short goes on.
//!
//! The folder holds the last `checkpoint`, and the `output` so far as batches. A resumed run writes its files anew
//! from that output, reads past the input that the checkpoint covers, and carries on. Both files are series of frames:
//! a version byte, a length, a hash, and a value in postcard. Only process 0 of a cluster has the folder.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Error;
use super::render::Delivered;

const VERSION: u8 = 1;

/// How far a run has come.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Mark {
    /// How many segments of input have been fed.
    pub segments: u64,
    /// The host's checkpoint.
    pub host: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    job: [u8; 32],
    /// The length of the output file at that point.
    output: u64,
    mark: Mark,
}

/// An open state folder.
pub(super) struct StateFolder {
    path: PathBuf,
    job: [u8; 32],
    /// It holds the lock on the folder too.
    output: BufWriter<File>,
}

impl StateFolder {
    /// Opens or creates the folder for a `job`, and gives the mark to go on from if it has one.
    pub fn open(path: &Path, job: &str) -> Result<(StateFolder, Option<Mark>), Error> {
        let unusable = |error| unusable(path, &error);
        fs::create_dir_all(path).map_err(unusable)?;
        let mut output = OpenOptions::new()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path.join("output"))
            .map_err(unusable)?;
        if output.try_lock().is_err() {
            return Err(Error::usage(
                format!("another run is using {}", path.display()),
                "give each run its own --state",
            ));
        }
        let job = *blake3::hash(format!("{} {job}", env!("CARGO_PKG_VERSION")).as_bytes()).as_bytes();
        let saved: Option<Saved> = match File::open(path.join("checkpoint")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            file => Some(file.and_then(|mut file| read_frame(&mut file)).map_err(unusable)?),
        };
        if saved.as_ref().is_some_and(|saved| saved.job != job) {
            let message =
                format!("{} holds an unfinished run of another program, input, options or version", path.display());
            return Err(Error::usage(message, "repeat that run's command, or remove the folder to start anew"));
        }
        output
            .set_len(saved.as_ref().map_or(0, |saved| saved.output))
            .and_then(|()| output.seek(io::SeekFrom::End(0)))
            .map_err(unusable)?;
        Ok((StateFolder { path: path.into(), job, output: BufWriter::new(output) }, saved.map(|saved| saved.mark)))
    }

    /// The output from before the checkpoint.
    pub fn earlier_output(&self) -> Result<impl Iterator<Item = Result<Delivered, Error>> + use<>, Error> {
        let path = self.path.clone();
        let file = File::open(path.join("output")).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (length, file) = file.map_err(|error| unusable(&path, &error))?;
        let mut unread = BufReader::new(file).take(length);
        Ok(std::iter::from_fn(move || {
            (unread.limit() > 0).then(|| read_frame(&mut unread).map_err(|error| unusable(&path, &error)))
        }))
    }

    /// Keeps more output.
    pub fn add_output(&mut self, delivered: &Delivered) -> Result<(), Error> {
        write_frame(&mut self.output, delivered).map_err(|error| unusable(&self.path, &error))
    }

    /// Makes `mark` the place to go on from. All output from before it has been added, and none from after.
    pub fn save(&mut self, mark: Mark) -> Result<(), Error> {
        let save = || {
            self.output.flush()?;
            self.output.get_ref().sync_data()?;
            let mut file = File::create(self.path.join("checkpoint.new"))?;
            write_frame(&mut file, &Saved { job: self.job, output: self.output.stream_position()?, mark })?;
            file.sync_data()?;
            fs::rename(self.path.join("checkpoint.new"), self.path.join("checkpoint"))
        };
        save().map_err(|error| unusable(&self.path, &error))
    }

    /// Empties the folder of a run that has finished.
    pub fn clear(self) -> Result<(), Error> {
        let remove = |name| {
            fs::remove_file(self.path.join(name))
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
        };
        ["checkpoint", "checkpoint.new", "output"]
            .into_iter()
            .try_for_each(remove)
            .map_err(|error| unusable(&self.path, &error))
    }
}

fn unusable(path: &Path, error: &io::Error) -> Error {
    Error::failure(format!("cannot use the state in {}: {error}", path.display()))
}

fn write_frame(file: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(value).map_err(io::Error::other)?;
    file.write_all(&[&[VERSION], &(bytes.len() as u64).to_le_bytes()[..], blake3::hash(&bytes).as_bytes()].concat())?;
    file.write_all(&bytes)
}

fn read_frame<T: DeserializeOwned>(file: &mut impl Read) -> io::Result<T> {
    let (mut version, mut length, mut hash, mut bytes) = ([0], [0; 8], [0; 32], Vec::new());
    [&mut version[..], &mut length, &mut hash].into_iter().try_for_each(|part| file.read_exact(part))?;
    if version != [VERSION] {
        return Err(io::Error::other(format!("a file is in version {}, and this weir reads {VERSION}", version[0])));
    }
    file.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    if blake3::hash(&bytes) != hash {
        return Err(io::Error::other("a file is damaged: its checksum is wrong"));
    }
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
