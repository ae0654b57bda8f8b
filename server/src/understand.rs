//! `antiphon understand`: shows what the parsers make of sentences.

use std::io::{self, BufRead, Write};

use antiphon_understand::{BadDate, Heard, Language, in_language};
use jiff::civil::{Date, DateTime};
use serde::Serialize;

#[derive(clap::Args)]
#[command(after_help = "Reads lines of SAID, or of ASKED<TAB>SAID, and prints one line of JSON for each.")]
pub struct Args {
    /// The local date and time, such as 2019-03-01T09:00 [default: this machine's]
    #[arg(long, value_name = "TIME")]
    now: Option<DateTime>,
    /// The language of the lines: en or es.
    #[arg(long, value_name = "TAG", default_value = "en", value_parser = language)]
    language: Language,
}

/// Reads the value of `--language`.
pub fn language(tag: &str) -> Result<Language, &'static str> {
    Language::of_tag(tag).ok_or("the languages are en and es")
}

#[derive(Serialize)]
struct Reading {
    date: Option<Date>,
    time: Option<String>,
    answer: Option<&'static str>,
    digits: Option<String>,
    /// Why a flow would not take the date.
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<&'static str>,
}

pub fn run(args: Args) -> Result<(), String> {
    let now = args.now.unwrap_or_else(|| jiff::Zoned::now().datetime());
    match in_language(args.language, || read_lines(io::stdin().lock(), io::stdout().lock(), now)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.to_string()),
        _ => Ok(()),
    }
}

fn read_lines(input: impl BufRead, mut output: impl Write, now: DateTime) -> io::Result<()> {
    for line in input.split(b'\n') {
        let reading = read(&String::from_utf8_lossy(&line?), now);
        writeln!(output, "{}", serde_json::to_string(&reading)?)?;
    }
    Ok(())
}

fn read(line: &str, now: DateTime) -> Reading {
    let heard = line.split_once('\t').map_or_else(|| Heard::new(line), |(asked, said)| Heard::new(said).after(asked));
    let birth = heard.is_about_birth().then(|| heard.past_date(now)).flatten();
    let (date, problem) = match birth.or_else(|| heard.date(now)) {
        None => (None, None),
        Some(Ok(date)) => (Some(date), None),
        Some(Err(BadDate::Past(date))) => (Some(date), Some("past")),
        Some(Err(BadDate::Future(date))) => (Some(date), Some("future")),
        Some(Err(BadDate::WrongWeekday(date))) => (Some(date), Some("wrong_weekday")),
        Some(Err(BadDate::NoSuchDay { .. })) => (None, Some("no_such_day")),
        Some(Err(BadDate::NoYear)) => (None, Some("no_year")),
    };
    Reading {
        date,
        time: heard.time().filter(|_| birth.is_none()).map(|time| time.strftime("%H:%M").to_string()),
        answer: heard.confirmation(now).map(|yes| if yes { "yes" } else { "no" }),
        digits: heard.unasked_digits().filter(|_| birth.is_none()),
        problem,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn every_line_gets_one_reading_however_the_file_was_saved() {
        let input =
            b"\xef\xbb\xbfnext Tuesday at half past four\r\n\r\nIs 3 pm right?\tYes, at 4\r\n\xff double seven oh\n\
            Date of birth?\tthree four fifteen\n31 February";
        let mut output = Vec::new();
        read_lines(&input[..], &mut output, "2019-03-01T09:00".parse().unwrap()).unwrap();
        let lines: Vec<Value> = output.lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
        let expected = [
            json!({"date": "2019-03-05", "time": "16:30", "answer": null, "digits": null}),
            json!({"date": null, "time": null, "answer": null, "digits": null}),
            json!({"date": null, "time": "16:00", "answer": "no", "digits": null}),
            json!({"date": null, "time": null, "answer": null, "digits": "770"}),
            json!({"date": "2015-03-04", "time": null, "answer": null, "digits": null}),
            json!({"date": null, "time": null, "answer": null, "digits": null, "problem": "no_such_day"}),
        ];
        assert_eq!(lines, expected);
    }
}
