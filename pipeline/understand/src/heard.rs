//! One utterance, and every way to read it.

use std::fmt;

use jiff::civil::{Date, DateTime, Time};

use crate::gist::{self, Gist};
use crate::language::Lexicon;
use crate::text::Text;
use crate::when::{BadDate, Day, Kind, Mention, TimeRange};
use crate::{
    Choice, Expected, Fit, Pick, Request, answer, choice, digits, fit, letters, name, past_date, request, when,
};

/// What a caller said. Each method reads it for one kind of answer; `now` is the local time where the agent is.
///
/// ```
/// use antiphon_understand::Heard;
/// use jiff::civil::{date, time};
///
/// let friday = date(2019, 3, 1).at(9, 0, 0, 0);
/// let heard = Heard::new("Tuesday, no, Wednesday at half past three");
/// assert_eq!(heard.date(friday), Some(Ok(date(2019, 3, 6))));
/// assert_eq!(heard.time(), Some(time(15, 30, 0, 0)));
/// ```
#[derive(Clone)]
pub struct Heard {
    pub(crate) text: Text,
    asked: Option<Text>,
}

impl Heard {
    /// Reads English, or the language of [`in_language`](crate::in_language). Only the first 2,000 characters count.
    pub fn new(said: &str) -> Self {
        Self { text: Text::new(said, Lexicon::of(crate::language())), asked: None }
    }

    /// Adds the question that it answers, which gives "the 3rd" its month and a bare "three" its meaning.
    #[must_use]
    pub fn after(self, asked: &str) -> Self {
        Self { asked: Some(Text::new(asked, self.text.language)), ..self }
    }

    /// Yes or no. "Yes, but not Tuesday" is a no, and "I don't know" is neither.
    pub fn answer(&self) -> Option<bool> {
        answer::answer(&self.text, self.asked.as_ref())
    }

    /// Yes or no, where a day or time other than the question's also means no.
    pub fn confirmation(&self, now: DateTime) -> Option<bool> {
        let (answer, today) = (self.answer(), now.date());
        let Some(asked) = &self.asked else { return answer };
        let (dates, times) = (self.asked_dates(today), self.asked_times());
        // A day where the question named none is news, and a no unless it comes with a plain yes.
        let is_read_back = !dates.is_empty() || !times.is_empty() || asked.has(&asked.language.answers.asks_to_confirm);
        let news = is_read_back && !answer::has_plain_yes(&self.text);
        // Thanks, where nothing was asked, closes the talk.
        let is_statement = asked.len() > 0 && !is_read_back && !request::is_question(asked);
        let answer =
            if is_statement && answer.is_none() && answer::is_only_thanks(&self.text) { Some(false) } else { answer };
        let differs = |mention: &Mention| {
            let on_date = |agrees: &dyn Fn(Date) -> bool| dates.last().map(|&date| agrees(date));
            let at_time = |agrees: &dyn Fn(Time) -> bool| times.last().map(|&time| agrees(time));
            let agrees = match mention.kind {
                Kind::Day(day) => on_date(&|date| day.matches(date, today)),
                Kind::Period(period) => on_date(&|date| {
                    let [first, last] = period.days(today, Some(date));
                    (first..=last).contains(&date)
                }),
                Kind::Weekdays([first, last]) => {
                    on_date(&|date| (first..=last).contains(&date.weekday().to_monday_one_offset()))
                }
                Kind::Clock(clock) => at_time(&|time| clock.matches(time)),
                Kind::Part([first, last]) => at_time(&|time| (first..=last).contains(&time)),
            };
            agrees.map_or(news, |agrees| agrees == mention.refused)
        };
        let said = when::mentions(&self.text, false);
        if self.request() != Some(Request::Repeat) && said.iter().filter(|mention| !mention.held).any(differs) {
            Some(false)
        } else {
            answer
        }
    }

    /// Today or a later day.
    pub fn date(&self, now: DateTime) -> Option<Result<Date, BadDate>> {
        let said = when::mentions(&self.text, false);
        let mut day = when::wanted(&self.text, &said, day_of).or_else(|| self.bare_day())?;
        // "Next week would be good, maybe Tuesday"
        let week = when::wanted(&self.text, &said, |kind| {
            if let Kind::Period(when::Period::Week(week, _)) = kind { Some(*week) } else { None }
        });
        day.week = day.week.or(week);
        Some(day.date(now.date(), self.asked_dates(now.date()).pop()))
    }

    /// A day that has been, with its year: "March 4th, 2019", "three four nineteen", "03042019".
    pub fn past_date(&self, now: DateTime) -> Option<Result<Date, BadDate>> {
        past_date::past_date(&self.text, now.date())
    }

    /// Whether more than bare digits point to a past date: a month, a whole year, slashes or a word such as "born".
    pub fn marks_a_date(&self) -> bool {
        past_date::is_marked(&self.text)
    }

    /// Whether the question or the answer speaks of a birth.
    pub fn is_about_birth(&self) -> bool {
        self.asked.iter().chain([&self.text]).any(|text| text.has(&text.language.days.birth))
    }

    /// What is plainly a time, or a bare number if the question asks for a time.
    pub fn time(&self) -> Option<Time> {
        self.clock(self.asks_for_time())
    }

    /// A time, where a bare "three" or "330" is one.
    pub fn expected_time(&self) -> Option<Time> {
        self.clock(true)
    }

    /// The days and times that would suit. A lone day or time is a range too, and so is "as soon as possible".
    pub fn time_range(&self, now: DateTime) -> Option<Result<TimeRange, BadDate>> {
        let said = when::mentions(&self.text, self.asks_for_time());
        when::range(&self.text, &said, now.date(), self.asked_dates(now.date()).pop())
    }

    /// Digits, of one of these lengths if any are given.
    pub fn digits(&self, lengths: &[usize]) -> Option<String> {
        digits::string(&self.text, lengths, digits::digit_piece)
    }

    /// Whether other words stand among the digits, as when a recognizer takes some digits for words.
    pub fn has_broken_digits(&self) -> bool {
        digits::is_broken(&self.text)
    }

    /// Digits where none may have been asked for: those of a day or a time do not count, nor does "the later one".
    pub fn unasked_digits(&self) -> Option<String> {
        if self.asks_for(&self.text.language.numbers.asks_for_digits) {
            return self.digits(&[]);
        }
        let mut rest = self.text.clone();
        for mention in when::mentions(&self.text, self.asks_for_time()) {
            rest.words[mention.span].iter_mut().for_each(|word| word.text = "-".into());
        }
        digits::string(&rest, &[], digits::digit_piece).filter(|digits| digits.len() > 1 || rest.len() == 1)
    }

    /// A national number with no country code, or a foreign one that starts with `+`.
    pub fn phone(&self) -> Option<String> {
        digits::phone(&self.text)
    }

    /// Capital letters and digits, of one of these lengths if any are given.
    pub fn code(&self, lengths: &[usize]) -> Option<String> {
        digits::string(&self.text, lengths, letters::code_piece)
    }

    /// A name, said or spelled.
    pub fn name(&self) -> Option<String> {
        name::name(&self.text).filter(|_| self.request().is_none())
    }

    /// One of these names, by its spelling or its sound. Names that sound the same give [`Pick::Several`] until spelled.
    pub fn name_among(&self, names: &[&str]) -> Pick {
        name::among(&self.text, names)
    }

    /// One of these options, which are in the order spoken. A yes picks a lone option.
    pub fn choice(&self, options: &[Choice], now: DateTime) -> Pick {
        choice::choice(&self.text, options, now.date())
    }

    /// What the caller asks of the talk itself. An answer may come with it: "hold on, it's 4417".
    pub fn request(&self) -> Option<Request> {
        request::request(&self.text)
    }

    /// Whether any of it is a question, by its first words or its mark.
    pub fn is_question(&self) -> bool {
        request::is_question(&self.text)
    }

    /// Whether these whole words were said, and not denied as in "it's not an emergency". In another language, an
    /// English phrase stands for the equivalents that its word list gives.
    pub fn has_phrase(&self, phrase: &str) -> bool {
        request::has_phrase(&self.text, phrase)
    }

    /// Whether every word is one that adds nothing to a yes. English lists none here.
    pub fn is_harmless(&self) -> bool {
        let harmless = self.text.language.answers.harmless.as_ref();
        harmless.is_some_and(|harmless| self.text.skip(0, &[harmless]) == self.text.len())
    }

    /// Whether the words so far are a whole answer.
    pub fn fit(&self, expected: Expected<'_>, now: DateTime) -> Fit {
        fit::fit(self, expected, now)
    }

    /// What must agree before the answer to these words can serve for others.
    pub fn gist(&self) -> Gist {
        gist::gist(&self.text)
    }

    fn asks_for(&self, words: &crate::language::List) -> bool {
        self.asked.as_ref().is_some_and(|asked| asked.has(words))
    }

    fn asks_for_time(&self) -> bool {
        self.asks_for(&self.text.language.clock.asks_for_time) && !self.is_about_birth()
    }

    fn clock(&self, expected: bool) -> Option<Time> {
        when::wanted(&self.text, &when::mentions(&self.text, expected), time_of)
    }

    /// "Eleven", in answer to "which day?".
    fn bare_day(&self) -> Option<Day> {
        let (text, language) = (&self.text, self.text.language);
        let padding = [&language.talk.fillers, &language.talk.articles, &language.answers.courtesies];
        let number =
            text.number(text.skip(0, &padding)).filter(|number| text.skip(number.end, &padding) == text.len())?;
        let is_asked = self.asks_for(&language.days.asks_for_day) && !self.asks_for_time();
        (is_asked && (1..=31).contains(&number.value)).then(|| Day::of_month(number.value as i8))
    }

    fn asked_dates(&self, today: Date) -> Vec<Date> {
        let days = self
            .asked
            .iter()
            .flat_map(|asked| when::mentions(asked, false))
            .filter_map(|mention| day_of(&mention.kind));
        let date = |day: Day| match day.date(today, None) {
            Ok(date) | Err(BadDate::Past(date) | BadDate::WrongWeekday(date)) => Some(date),
            Err(_) => None,
        };
        days.filter_map(date).collect()
    }

    fn asked_times(&self) -> Vec<Time> {
        self.asked
            .iter()
            .flat_map(|asked| when::mentions(asked, false))
            .filter_map(|mention| time_of(&mention.kind))
            .collect()
    }
}

/// What callers say stays out of logs.
impl fmt::Debug for Heard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Heard({} words)", self.text.len())
    }
}

fn day_of(kind: &Kind) -> Option<Day> {
    if let Kind::Day(day) = kind { Some(*day) } else { None }
}

fn time_of(kind: &Kind) -> Option<Time> {
    if let Kind::Clock(clock) = kind { Some(clock.time()) } else { None }
}
