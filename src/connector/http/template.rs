//! The body of a request, with `{{field}}` for the values of a row. A value is escaped for the place where it stands, so
//! it can add no structure of its own.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use weir_operators::data::{Cell, Json, Value, descend};

use crate::connector::keys::wrong;
use crate::format::parse_json;
use crate::server::Refusal;

/// What a body, or a place in it, is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Json,
    /// The inside of a JSON string.
    JsonString,
    Form,
    /// XML or HTML.
    Markup,
    Plain,
}

impl Language {
    pub fn of(content_type: &str) -> Language {
        let media_type = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let endings = [
            ("json", Language::Json),
            ("urlencoded", Language::Form),
            ("xml", Language::Markup),
            ("html", Language::Markup),
        ];
        endings
            .iter()
            .find(|(ending, _)| media_type.ends_with(ending))
            .map_or(Language::Plain, |(_, language)| *language)
    }

    /// The language at the end of a text that starts in this one.
    fn after(self, text: &str) -> Language {
        let (mut language, mut letters) = (self, text.chars());
        while let Some(letter) = letters.next() {
            match (language, letter) {
                (Language::Json, '"') => language = Language::JsonString,
                (Language::JsonString, '"') => language = Language::Json,
                (Language::JsonString, '\\') => _ = letters.next(),
                _ => {}
            }
        }
        language
    }

    fn write(self, value: Cell<'_>, body: &mut String) {
        let text = || if value.is_null() { String::new() } else { value.to_string() };
        match self {
            Language::Json => *body += &Json(value).to_string(),
            Language::JsonString => {
                let quoted = Json(Cell::Str(&text())).to_string();
                *body += &quoted[1..quoted.len() - 1];
            }
            Language::Form => body.extend(utf8_percent_encode(&text(), NON_ALPHANUMERIC)),
            Language::Markup => text().chars().for_each(|letter| match letter {
                '&' | '<' | '>' | '"' | '\'' => *body += &format!("&#{};", u32::from(letter)),
                _ => body.push(letter),
            }),
            Language::Plain => *body += &text(),
        }
    }
}

/// A body with fields in it.
pub struct Template {
    /// Each field, with the text before it and the language at its place.
    fields: Vec<(String, String, Language)>,
    end: String,
}

impl Template {
    /// Reads a template. `reveal` puts the secrets into the text between its fields.
    pub fn new(
        mut text: &str,
        body: Language,
        reveal: impl Fn(&str) -> Result<String, Refusal>,
    ) -> Result<Template, Refusal> {
        let (mut fields, mut language) = (Vec::new(), body);
        while let Some((before, rest)) = text.split_once("{{") {
            let field = rest.split_once("}}").filter(|(field, _)| !field.trim().is_empty() && !field.contains('{'));
            let (field, after) = field.ok_or_else(|| wrong("body", "has a `{{` that starts no `{{field}}`"))?;
            let before = reveal(before)?;
            (language, text) = (language.after(&before), after);
            fields.push((before, field.trim().into(), language));
        }
        let template = Template { fields, end: reveal(text)? };
        if body == Language::Json && parse_json(&template.fill(&Value::Null, "id")).is_err() {
            return Err(wrong("body", "is not JSON; for other text, give a Content-Type in `headers`"));
        }
        Ok(template)
    }

    /// The body for an event. `_id` stands for its id, and `_event` for all of it.
    pub fn fill(&self, event: &Value, id: &str) -> String {
        let mut body = String::new();
        for (before, field, language) in &self.fields {
            body += before;
            let value = match field.as_str() {
                "_id" => Cell::Str(id),
                "_event" => event.cell(),
                field => descend(event.cell(), field),
            };
            language.write(value, &mut body);
        }
        body + &self.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(content_type: &str, text: &str) -> Option<String> {
        let event = parse_json(r#"{"who":"a\"&<{{n}}\n","n":2,"at":{"x":[1.5]}}"#).unwrap();
        Some(Template::new(text, Language::of(content_type), |text| Ok(text.into())).ok()?.fill(&event, "7"))
    }

    #[test]
    fn a_value_is_escaped_for_its_place() {
        let cases = [
            ("application/json", r#"{"t":"\"{{who}}\" {{ n }}{{no}}"}"#, r#"{"t":"\"a\"&<{{n}}\n\" 2"}"#),
            ("application/json", "[{{who}},{{at.x[0]}},{{no}},{{_id}}]", r#"["a\"&<{{n}}\n",1.5,null,"7"]"#),
            ("application/x-www-form-urlencoded", "t={{who}}&n={{n}}", "t=a%22%26%3C%7B%7Bn%7D%7D%0A&n=2"),
            ("Text/HTML; charset=utf-8", "<b>{{who}}</b>", "<b>a&#34;&#38;&#60;{{n}}\n</b>"),
            ("text/plain", "\"{{who}}", "\"a\"&<{{n}}\n"),
        ];
        for (content_type, template, body) in cases {
            assert_eq!(filled(content_type, template).as_deref(), Some(body));
        }
    }

    #[test]
    fn a_template_that_cannot_give_json_is_refused() {
        for text in ["{{n", "[{{}}]", "hello {{who}}", r#"{"a":"\{{who}}"}"#, r#"{"a":{{n}}"#] {
            assert_eq!(filled("application/json", text), None, "{text}");
        }
    }
}
