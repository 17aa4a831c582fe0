//! An argument of a command, such as `--dim={dim}`. A brace that is meant as text is doubled.

use anyhow::{Context, ensure};

use super::keys::is_open_name;

enum Piece<'a> {
    Text(&'a str),
    Placeholder(&'a str),
}

pub struct Template<'a>(Vec<Piece<'a>>);

impl<'a> Template<'a> {
    pub fn parse(argument: &'a str) -> anyhow::Result<Self> {
        let stray = || format!("`{argument}` has a brace that is no `{{placeholder}}`: double it");
        let mut pieces = Vec::new();
        let mut rest = argument;
        while let Some(place) = rest.find(['{', '}']) {
            pieces.push(Piece::Text(&rest[..place]));
            let (brace, after) = rest[place..].split_at(1);
            if let Some(after) = after.strip_prefix(brace) {
                pieces.push(Piece::Text(brace));
                rest = after;
                continue;
            }
            let (name, after) = after.split_once('}').with_context(stray)?;
            ensure!(brace == "{" && is_open_name(name), stray());
            pieces.push(Piece::Placeholder(name));
            rest = after;
        }
        pieces.push(Piece::Text(rest));
        Ok(Self(pieces))
    }

    pub fn placeholders(self) -> impl Iterator<Item = &'a str> {
        self.0.into_iter().filter_map(|piece| match piece {
            Piece::Placeholder(name) => Some(name),
            Piece::Text(_) => None,
        })
    }

    /// A value goes in as it is, even if it has braces of its own.
    pub fn fill(&self, value_of: impl Fn(&str) -> String) -> String {
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.to_string(),
            Piece::Placeholder(name) => value_of(name),
        };
        self.0.iter().map(text).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_doubled_braces_and_any_value_goes_in_whole() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let parts = ["{", "}", "{a}", "a", " ", "é"];
            let [before, value, after]: [String; 3] = [(); 3]
                .map(|()| (0..random.usize(..5)).map(|_| parts[random.usize(..parts.len())]).collect());
            let escape = |text: &str| text.replace('{', "{{").replace('}', "}}");
            let argument = format!("{}{{a}}{}", escape(&before), escape(&after));
            let template = Template::parse(&argument).unwrap();
            assert_eq!(template.fill(|_| value.clone()), format!("{before}{value}{after}"));
            assert!(template.placeholders().eq(["a"]));
        }
        for stray in ["{", "}", "{}", "{a", "}a}", "{a b}", "{a}}"] {
            assert!(Template::parse(stray).is_err(), "{stray}");
        }
    }
}
