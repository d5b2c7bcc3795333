//! The partitions of a topic that a source is to read.

use std::ops::RangeInclusive;

use weir_operators::clause::Check;
use weir_operators::data::Value;

/// A set of partition numbers. The default is the empty one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partitions(Vec<RangeInclusive<i32>>);

impl Partitions {
    /// Every partition.
    pub fn all() -> Partitions {
        Partitions(vec![0..=i32::MAX])
    }

    /// Reads a number, text such as `0-2,5` or `all`, or an array of those. Null and empty text are none.
    pub fn read(value: &Value) -> Result<Partitions, String> {
        let text = match value {
            Value::Null => return Ok(Partitions::default()),
            Value::Array(items) => return items.iter().map(Partitions::read).collect(),
            other => other.to_string(),
        };
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = first.trim().parse().ok()?..=last.trim().parse().ok()?;
            (!range.is_empty()).then(|| Partitions(vec![range]))
        };
        let parts = text.trim_matches(['[', ']']).split(',').map(str::trim).filter(|part| !part.is_empty());
        parts
            .map(|part| if part.eq_ignore_ascii_case("all") { Some(Partitions::all()) } else { range(part) })
            .collect::<Option<_>>()
            .ok_or_else(|| format!("`{text}` is not a list of partitions, such as '0-2,5' or 'all'"))
    }

    /// The demand that a value can be read.
    pub fn check() -> Check {
        Check::new(|value| Partitions::read(value).map(drop))
    }

    /// Whether it has a partition.
    pub fn contains(&self, partition: i32) -> bool {
        self.0.iter().any(|range| range.contains(&partition))
    }
}

impl FromIterator<Partitions> for Partitions {
    fn from_iter<I: IntoIterator<Item = Partitions>>(sets: I) -> Partitions {
        Partitions(sets.into_iter().flat_map(|set| set.0).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::parse_json;

    #[test]
    fn partitions_are_read_in_every_form() {
        let members = |json| {
            let set = Partitions::read(&parse_json(json).unwrap()).ok()?;
            Some((0..6).filter(|&partition| set.contains(partition)).collect::<Vec<_>>())
        };
        for json in [r#""0-2, 5""#, "[0,1,2,5]", r#"["0-2",5]"#, r#""[5,0,1,2]""#] {
            assert_eq!(members(json), Some(vec![0, 1, 2, 5]), "{json}");
        }
        for json in ["null", r#""""#, "[]", "9"] {
            assert_eq!(members(json), Some(vec![]), "{json}");
        }
        assert_eq!(members(r#""ALL""#).unwrap().len(), 6);
        for json in ["-1", "1.5", r#""2-1""#, r#""one""#, "true", r#""1--2""#, "99999999999"] {
            assert_eq!(members(json), None, "{json}");
        }
    }
}
