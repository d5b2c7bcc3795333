//! Foreign streams: their servers and options, as the `@source` and `@sink` that a run or a server understands.

use std::path::{Path, PathBuf};

use weir_operators::data::Name;
use weir_operators::expr::function::regexp::with_regex;

use super::apps::STREAM_OPTIONS;
use super::mistake::{Mistake, Outcome};
use super::objects::{Foreign, OptionList};

/// The servers that exist without being created.
pub const READY_MADE: [&str; 6] =
    ["FILE_SERVER", "VFS_SERVER", "KAFKA_SERVER", "KAFKA10_SERVER", "MQTT_SERVER", "HTTP_SERVER"];

const FILE_OPTIONS: [&str; 14] = [
    "PATH",
    "FOLLOW",
    "DIRECTORY",
    "FILE_LOCATION",
    "FILENAME",
    "FILENAME_PATTERN",
    "SORT_FIELD",
    "FILE_TYPE",
    "PARSER",
    "FORMATTER",
    "SEPARATOR",
    "SKIP_HEADER",
    "WRITE_HEADER",
    "CHARACTER_ENCODING",
];

/// The `type` of the sources and sinks of a ready-made server, or of one with this data wrapper.
pub fn connector(server: &str) -> Outcome<&'static str> {
    Ok(match server.strip_suffix("_SERVER").unwrap_or(server) {
        "FILE" | "VFS" | "FILEVFS" => "file",
        "KAFKA" | "KAFKA10" => "kafka",
        "MQTT" => "mqtt",
        "HTTP" => "http",
        _ => {
            let hint = format!("the servers are {}", READY_MADE.join(", "));
            return Err(Mistake::unsupported(format!("the server `{server}`")).hint(hint));
        }
    })
}

/// The outside of a stream on `server`, whose connector is `kind`.
pub fn foreign(server: Name, kind: &str, options: &OptionList) -> Outcome<Foreign> {
    let own = options.iter().filter(|(key, _)| !STREAM_OPTIONS.contains(&key.as_str()));
    if own.clone().any(|(key, value)| key.eq_ignore_ascii_case("PASSWORD") && !value.contains("${")) {
        let hint = "put it in the environment, and write '${WEIR_SECRET_NAME}'";
        return Err(Mistake::new("the PASSWORD would be stored with the stream").hint(hint));
    }
    if kind != "file" {
        let options: OptionList = [("type".into(), kind.into())].into_iter().chain(own.cloned()).collect();
        return Ok(Foreign { server, sources: vec![options.clone()], sink: Ok(options), has_header: None });
    }
    if let Some((key, _)) = own.into_iter().find(|(key, _)| !FILE_OPTIONS.contains(&key.as_str())) {
        let hint = format!("a file stream takes {}", FILE_OPTIONS.join(", "));
        return Err(Mistake::unsupported(format!("the option `{key}`")).hint(hint).suggest(key, FILE_OPTIONS));
    }
    let files = Files(options);
    files.check()?;
    let sources = files.sources()?.iter().map(|path| files.annotation(path, "PARSER")).collect::<Outcome<_>>()?;
    let sink = match files.path() {
        Some(path) if files.get("WRITE_HEADER").is_none_or(is_true) => Ok(files.annotation(&path, "FORMATTER")?),
        Some(_) => Err("a CSV file is always written with its header".into()),
        None => Err("it needs a PATH, or a DIRECTORY and a FILENAME".into()),
    };
    Ok(Foreign { server, sources, sink, has_header: Some(files.get("SKIP_HEADER").is_some_and(is_true)) })
}

fn is_true(text: &str) -> bool {
    text.eq_ignore_ascii_case("true")
}

/// The options of a stream on files.
struct Files<'a>(&'a OptionList);

impl Files<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    fn check(&self) -> Outcome<()> {
        let choices: [(&str, &[&str]); 5] = [
            ("FILE_TYPE", &["none", "gzip"]),
            ("SORT_FIELD", &["MODIFIED_FILE_TIME", "FILENAME"]),
            ("SEPARATOR", &[",", ";", "|", "\t", "\\t"]),
            ("SKIP_HEADER", &["true", "false"]),
            ("CHARACTER_ENCODING", &["UTF-8", "UTF8", "US-ASCII"]),
        ];
        for (key, allowed) in choices {
            if let Some(value) =
                self.get(key).filter(|value| allowed.iter().all(|known| !known.eq_ignore_ascii_case(value)))
            {
                return Err(Mistake::unsupported(format!("{key} '{value}'"))
                    .hint(format!("it can be '{}'", allowed.join("', '"))));
            }
        }
        Ok(())
    }

    fn directory(&self) -> &Path {
        let directory = self.get("DIRECTORY").or(self.get("FILE_LOCATION")).unwrap_or_default();
        Path::new(directory.strip_prefix("file://").unwrap_or(directory))
    }

    /// The one file that the stream names, if it names one.
    fn path(&self) -> Option<PathBuf> {
        self.get("PATH").or(self.get("FILENAME")).map(|name| self.directory().join(name))
    }

    /// The files to read. A pattern stands for those that match it now; if none does, for itself, which a run reports.
    fn sources(&self) -> Outcome<Vec<PathBuf>> {
        let Some(pattern) = self.get("FILENAME_PATTERN") else {
            let missing = || {
                Mistake::new("the stream names no file").hint("give it a PATH, or a DIRECTORY and a FILENAME_PATTERN")
            };
            return self.path().map(|path| vec![path]).ok_or_else(missing);
        };
        let entries = std::fs::read_dir(Path::new(".").join(self.directory())).into_iter().flatten().flatten();
        let by_name = self.get("SORT_FIELD").is_some_and(|field| field.eq_ignore_ascii_case("FILENAME"));
        let mut found: Vec<_> = with_regex(&format!("^(?:{pattern})$"), |regex| {
            let matching = entries.filter(|entry| entry.file_name().to_str().is_some_and(|name| regex.is_match(name)));
            let modified =
                |entry: &std::fs::DirEntry| entry.metadata().and_then(|data| data.modified()).ok().filter(|_| !by_name);
            matching.map(|entry| (modified(&entry), self.directory().join(entry.file_name()))).collect()
        })
        .map_err(Mistake::new)?;
        found.sort();
        Ok(if found.is_empty() {
            vec![self.directory().join(pattern)]
        } else {
            found.into_iter().map(|(_, path)| path).collect()
        })
    }

    /// The options of a source or sink, whose format is under `key` or else follows from the file's name.
    fn annotation(&self, path: &Path, key: &str) -> Outcome<OptionList> {
        let has_tabs = matches!(self.get("SEPARATOR"), Some("\t" | "\\t"));
        let kind = match self.get(key).map(str::to_uppercase).as_deref() {
            None | Some("CSV") if has_tabs => "file.tsv",
            None => "file",
            Some("CSV") => "file.csv",
            Some("JSON") if key == "PARSER" => "file.json",
            Some("JSON" | "JSONL") => "file.jsonl",
            Some("PARQUET") => "file.parquet",
            Some("NONE" | "TEXT") if key == "PARSER" => "file.lines",
            Some(other) => {
                return Err(
                    Mistake::unsupported(format!("the {key} '{other}'")).hint("it can be CSV, JSON, JSONL or PARQUET")
                );
            }
        };
        if key == "FORMATTER" && self.get(key).is_some() && matches!(self.get("SEPARATOR"), Some(";" | "|")) {
            return Err(Mistake::unsupported("writing with any SEPARATOR but a comma or a tab"));
        }
        let mut options = vec![("type".into(), kind.into()), ("path".into(), path.to_string_lossy().into())];
        options.extend(self.get("FOLLOW").filter(|_| key == "PARSER").map(|follow| ("follow".into(), follow.into())));
        Ok(options)
    }
}
