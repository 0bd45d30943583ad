//! Which of a source's files are left out, by patterns in the form of `.gitignore`.

use regex::Regex;

const ALWAYS: &str = ".git\n.gitignore\n.gitmodules\n.gitattributes";
/// What Flux leaves out of a source that has no patterns of its own.
const BY_DEFAULT: &str = "*.jpg\n*.jpeg\n*.gif\n*.png\n*.wmv\n*.flv\n*.tar.gz\n*.zip\n.github/\n.circleci/\n\
    .travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\ncodeship-services.yml\n\
    codeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml";

/// Each rule with whether it leaves out what it matches. As in Flux the last match decides, so a file can be taken
/// back from a folder that is left out.
pub(super) struct Ignore(Vec<(Regex, bool)>);

impl Ignore {
    /// `lists` are the texts of patterns, each with the folder that it applies in.
    pub fn new(lists: &[(String, String)]) -> Result<Self, regex::Error> {
        let given: Vec<_> =
            lists.iter().flat_map(|(folder, text)| patterns(text).map(move |line| (&**folder, line))).collect();
        let defaults = patterns(ALWAYS).chain(patterns(if given.is_empty() { BY_DEFAULT } else { "" }));
        defaults
            .map(|line| ("", line))
            .chain(given)
            .map(|(folder, line)| rule(folder, line))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn leaves_out(&self, file: &str) -> bool {
        self.0.iter().rev().find(|(pattern, _)| pattern.is_match(file)).is_some_and(|(_, leaves_out)| *leaves_out)
    }
}

fn patterns(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn rule(folder: &str, line: &str) -> Result<(Regex, bool), regex::Error> {
    let (line, leaves_out) = line.strip_prefix('!').map_or((line, true), |rest| (rest, false));
    let (line, end) = line.strip_suffix('/').map_or((line, "(/|$)"), |rest| (rest, "/"));
    let mut pattern = if folder.is_empty() { "^".to_owned() } else { format!("^{}/", regex::escape(folder)) };
    if !line.contains('/') {
        pattern.push_str("(.*/)?");
    }
    let mut rest = line.trim_start_matches('/');
    while let Some(first) = rest.chars().next() {
        let class = rest.find(']').filter(|end| first == '[' && *end > 1);
        let (piece, taken) = match (first, class) {
            _ if rest.starts_with("**/") => ("(.*/)?".to_owned(), 3),
            (_, Some(end)) => (rest[..=end].replacen("[!", "[^", 1), end + 1),
            ('*', _) => ("[^/]*".to_owned(), 1),
            ('?', _) => ("[^/]".to_owned(), 1),
            ('\\', _) => {
                rest[1..].chars().next().map_or((String::new(), 1), |next| (literal(next), 1 + next.len_utf8()))
            }
            _ => (literal(first), first.len_utf8()),
        };
        pattern.push_str(&piece);
        rest = &rest[taken..];
    }
    Ok((Regex::new(&(pattern + end))?, leaves_out))
}

fn literal(character: char) -> String {
    regex::escape(&character.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept<'a>(folder: &str, text: &str, files: &[&'a str]) -> Vec<&'a str> {
        let ignore = Ignore::new(&[(folder.into(), text.into())]).unwrap();
        files.iter().copied().filter(|file| !ignore.leaves_out(file)).collect()
    }

    #[test]
    fn the_last_matching_pattern_decides() {
        let files = ["a.yaml", "deploy/a.yaml", "deploy/notes.md", "deploy/test/b.yaml", "docs/deploy/c.yaml"];
        assert_eq!(kept("", "/*\r\n!/deploy\r\n# why\r\n*.m[a-z]\r\n/deploy/**/test/", &files), ["deploy/a.yaml"]);
        assert_eq!(kept("deploy", "*.yaml", &files), ["a.yaml", "deploy/notes.md", "docs/deploy/c.yaml"]);
    }

    #[test]
    fn the_defaults_apply_only_without_patterns() {
        let files = [".github/workflows/ci.yaml", ".gitignore", "a.yaml"];
        assert_eq!(kept("", "", &files), ["a.yaml"]);
        assert_eq!(kept("", "b.yaml", &files), [".github/workflows/ci.yaml", "a.yaml"]);
    }
}
