//! Finds the secrets that are written out in the options of a sink, before its text can reach the journal.
//!
//! No rule can know every secret. These know one by the name that it is given, or by the service whose URL it is in.

use std::cell::LazyCell;
use std::sync::LazyLock;

use regex::Regex;
use weir_operators::data::Value;

use super::Connector;

/// How the name of a secret ends.
const NAME: &str = "(?:token|secret|passw(?:or)?d|signature|credentials?|auth|authorization|cookie|\\bsig\
    |(?:api|access|auth|private|secret|subscription)[-_]?key)";

/// A value that is written out, and long enough to be a secret. `${NAME}` and `{{field}}` are none.
const VALUE: &str = r"(?:(?:bearer|basic|token) +)?[\w.~+/=%:!@#*-]{8,}";

/// The URLs of webhooks whose path is their secret, up to that.
const WEBHOOK: &str = r"(?:hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|api\.telegram\.org/bot)";

/// For each option, what shows a secret in it.
static SIGNS: LazyLock<[(&[&str], Regex); 5]> = LazyLock::new(|| {
    let regex = |pattern: String| Regex::new(&format!("(?im){pattern}")).expect("the pattern is valid");
    [
        (&["headers"], regex(format!(r"(?:^[^:\n]*{NAME}\s*: *{VALUE}|: *(?:bearer|basic) +{VALUE})\s*$"))),
        (&["url", "endpoint"], regex(format!(r"[?&][^=&]*{NAME}={VALUE}(?:&|$)|//{WEBHOOK}{VALUE}(?:\?|$)"))),
        (&["headers"], regex(r"^\s*(?:(?:proxy-)?authorization|cookie|x-api-key)\s*:[^$\n]*$".into())),
        (&["url", "endpoint", "broker"], regex(r"//[^/@:]*:[^/@$]+@".into())),
        (&["body"], regex(format!(r#"{NAME}"\s*:\s*"{VALUE}"|(?:^|&)[\w.-]*{NAME}={VALUE}(?:&|$)"#))),
    ]
});

/// Why the value of an option must not be stored, if it must not. The cause does not repeat the value.
fn in_option(key: &str, value: &str) -> Option<String> {
    let shows = |(keys, sign): &(&[&str], Regex)| keys.contains(&&*key.to_ascii_lowercase()) && sign.is_match(value);
    let advice = "put it in the environment, and write '${WEIR_SECRET_NAME}'";
    SIGNS.iter().any(shows).then(|| format!("`{key}` has a secret, which would be stored with the program; {advice}"))
}

/// Why a sink must not be stored.
pub(super) fn in_sink(sink: &Connector) -> Option<String> {
    let cause = sink.options.0.iter().find_map(|(key, _)| match sink.options.value(key)? {
        Value::Array(lines) => lines.iter().find_map(|line| in_option(key, &line.to_string())),
        value => in_option(key, &value.to_string()),
    });
    cause.map(|cause| format!("{}: {cause}", sink.title()))
}

/// Why SQL from the network must not even be tried: a refused statement can be journaled, and trying it lists a folder.
pub(super) fn in_sql(text: &str) -> Option<String> {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| {
        let (keys, gap) = ("PASSWORD|FILENAME_PATTERN|HEADERS|URL|ENDPOINT|BROKER|BODY", r"\s|--[^\n]*|/\*.*?\*/");
        // In a list of options, the value may also be a parameter, or follow a stray `=`.
        let pattern = format!(r#"(?is)\b({keys})"?(?:{gap})*(?:(?:(?<equals>=)(?:{gap})*)?'(?<value>[^']*)|\$\d)"#);
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let has_options = LazyCell::new(|| text.to_ascii_uppercase().contains("OPTIONS"));
    let options = OPTION.captures_iter(text).filter(|option| option.name("equals").is_none() || *has_options);
    let mut options =
        options.map(|option| (option[1].to_ascii_uppercase(), option.name("value").map_or("", |it| it.as_str())));
    options.find_map(|(key, value)| match &*key {
        "PASSWORD" => (!value.contains("${")).then(|| {
            "the PASSWORD would be stored in the journal; write '${NAME}' to take it from the environment".into()
        }),
        "FILENAME_PATTERN" => {
            Some("FILENAME_PATTERN is only for scripts on the server's command line; name the file with PATH".into())
        }
        key => in_option(key, value),
    })
}

#[cfg(test)]
mod tests {
    use super::{in_option, in_sql};

    #[test]
    fn a_secret_is_known_by_its_name_or_its_service() {
        for (key, value) in [
            ("headers", "X-Team: ops\nX-Auth-Token: 0123abcd"),
            ("headers", "DD-API-KEY:0123abcd"),
            ("headers", "X-Login: Bearer 0123abcd"),
            ("url", "https://example.com/in?v=1&access_token=0123abcd"),
            ("endpoint", "https://example.com/in?sig=0123%2Babcd&v=1"),
            ("url", "https://hooks.slack.com/services/T0/B0/0123abcd"),
            ("body", r#"{"apiKey": "0123abcd", "n": {{n}}}"#),
            ("body", "n={{n}}&client_secret=0123abcd"),
        ] {
            let cause = in_option(key, value).expect(value);
            assert!(!cause.contains("abcd"), "{cause}");
        }
    }

    #[test]
    fn sql_is_searched_before_it_is_tried() {
        for option in [
            "url 'http://u:pw@h/'",
            "broker 'mqtt://u:pw@h'",
            "headers 'Cookie: a=b; c=d'",
            "password $1",
            "password = 'pw'",
        ] {
            assert!(
                in_sql(&format!("CREATE FOREIGN STREAM f (a INT) SERVER s OPTIONS ({option})")).is_some(),
                "{option}"
            );
        }
        assert_eq!(in_sql("SELECT * FROM t WHERE password = 'pw' OR url = $1"), None);
    }

    #[test]
    fn references_fields_and_other_text_are_no_secrets() {
        for (key, value) in [
            ("headers", "X-Auth-Token: ${WEIR_SECRET_A}\nX-Token-Kind: refreshing\nX-Partition-Key: 0123abcd"),
            ("headers", "Authorization: Bearer ${WEIR_SECRET_A}"),
            ("url", "https://auth:8080/token/0123abcd?token=${WEIR_SECRET_A}&topic=0123abcd"),
            ("url", "https://hooks.slack.com/services/T0000/B0000/${WEIR_SECRET_A}"),
            ("body", r#"{"token": "{{session_token}}", "text": "bad password: rejected"}"#),
            ("topic", "a?token=0123abcd"),
        ] {
            assert_eq!(in_option(key, value), None, "{value}");
        }
    }
}
