//! Whether two phone numbers are the same one. A search may find too many calls; a deletion may not.

use super::number::{SHORTEST_WHOLE, after_scheme};

/// E.164's country codes of two digits. But for 1 and 7, the others have three.
const TWO_DIGIT_COUNTRIES: [u8; 44] = [
    20, 27, 30, 31, 32, 33, 34, 36, 39, 40, 41, 43, 44, 45, 46, 47, 48, 49, 51, 52, 53, 54, 55, 56, 57, 58, 60, 61, 62,
    63, 64, 65, 66, 81, 82, 84, 86, 90, 91, 92, 93, 94, 95, 98,
];
const NORTH_AMERICAN_DIGITS: usize = 10;
const MOST_DIGITS: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    /// After `+` or `00`.
    International,
    /// After a trunk prefix `0`.
    National,
    Bare,
}

/// A whole phone number, or an extension.
#[derive(Clone, Debug)]
pub struct Caller {
    form: Form,
    pub(super) digits: String,
}

impl std::str::FromStr for Caller {
    type Err = &'static str;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        Self::read(written).ok_or("give one whole phone number, such as +1 617 555 0142")
    }
}

impl Caller {
    /// From a SIP or `tel:` URI, or as people type one. `None` if there is more to it than a number.
    pub(super) fn read(written: &str) -> Option<Self> {
        let user = after_scheme(written);
        let user = user.split(['@', ';', '>']).next()?;
        // Among them are typographic dashes, and the unseen marks that contacts apps copy.
        let is_mark = |c: char| {
            c.is_whitespace() || "-.()/−".contains(c) || matches!(c, '\u{200b}'..='\u{2015}' | '\u{202a}'..='\u{202e}')
        };
        let plain: String = user.chars().filter(|&c| !is_mark(c)).collect();
        let (form, digits) = match plain.strip_prefix('+') {
            Some(digits) => (Form::International, digits),
            None if plain.len() <= SHORTEST_WHOLE || !plain.starts_with('0') => (Form::Bare, &*plain),
            None => plain.strip_prefix("00").map_or((Form::National, &plain[1..]), |rest| (Form::International, rest)),
        };
        let is_number = (1..=MOST_DIGITS).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then(|| Self { form, digits: digits.to_owned() })
    }

    /// They have the same digits, or one only lacks the other's country code.
    pub(super) fn is(&self, other: &Self) -> bool {
        let is_alike = self.digits == other.digits && self.meant_form() == other.meant_form();
        is_alike || self.is_abroad_of(other) || other.is_abroad_of(self)
    }

    /// One way to write it, which is the same however it came.
    pub(super) fn spelling(&self) -> String {
        match self.meant_form() {
            Form::International => format!("+{}", self.digits),
            Form::National => format!("0{}", self.digits),
            Form::Bare if self.digits.len() == NORTH_AMERICAN_DIGITS => format!("+1{}", self.digits),
            Form::Bare => self.digits.clone(),
        }
    }

    /// That, and how its own country writes it.
    pub(super) fn spellings(&self) -> Vec<String> {
        let has_trunk_prefix = self.meant_form() == Form::International && !self.digits.starts_with('1');
        let national = self.digits.get(self.country_length()..).filter(|_| has_trunk_prefix);
        [self.spelling()].into_iter().chain(national.map(|digits| format!("0{digits}"))).collect()
    }

    /// Some carriers leave the `+` out.
    fn meant_form(&self) -> Form {
        if self.form == Form::Bare && self.digits.len() > NORTH_AMERICAN_DIGITS {
            Form::International
        } else {
            self.form
        }
    }

    fn is_abroad_of(&self, home: &Self) -> bool {
        let has_country = self.meant_form() == Form::International;
        let Some(country) = self.digits.strip_suffix(&home.digits).filter(|_| has_country) else { return false };
        match home.form {
            Form::International => false,
            Form::National => country != "1" && country.len() == self.country_length(),
            // Ten digits alone are how North America writes a number. Elsewhere they could be anybody's.
            Form::Bare => country == "1" && home.digits.len() == NORTH_AMERICAN_DIGITS,
        }
    }

    fn country_length(&self) -> usize {
        match self.digits.get(..2).and_then(|first| first.parse().ok()) {
            Some(10..=19 | 70..=79) => 1,
            Some(first) if TWO_DIGIT_COUNTRIES.contains(&first) => 2,
            _ => 3,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Caller;

    fn same(one: &str, other: &str) -> bool {
        let (one, other) = (Caller::read(one).unwrap(), Caller::read(other).unwrap());
        assert_eq!(one.is(&other), other.is(&one));
        let is_spelt = one.spellings().contains(&other.spelling()) || other.spellings().contains(&one.spelling());
        assert_eq!(one.is(&other), is_spelt, "{one:?} {other:?}");
        one.is(&other)
    }

    #[test]
    fn a_number_is_itself_however_it_is_written_and_is_no_neighbour() {
        let hers = [
            "sip:%2B16175550142@10.0.0.7;user=phone",
            "\"Ana\" <tel:+1-617-555-0142>",
            "(617) 555‑0142",
            "16175550142",
            "0016175550142",
        ];
        let neighbours = [
            "555 0142",
            "0142",
            "917 555 0142",
            "+1 617 555 0143",
            "+44 617 555 0142",
            "+6175550142",
            "175550142",
            "61755501420",
            "06175550142",
            "+21 617 555 0142",
        ];
        for one in hers {
            hers.iter().for_each(|other| assert!(same(one, other), "{one} {other}"));
            neighbours.iter().for_each(|other| assert!(!same(one, other), "{one} {other}"));
        }
        assert!(same("020 7946 0958", "+44 (0)20 7946 0958") && same("01 234 5678", "+353 1 234 5678"));
        assert!(!same("0 7946 0958", "+44 20 7946 0958") && !same("020 7946 0958", "+353 1 20 7946 0958"));
        assert!(same("142", "sip:142@pbx.example") && !same("142", "0142"));
    }

    #[test]
    fn what_is_not_just_a_number_is_no_caller() {
        for written in
            ["", "+", "%", "617*", "sip:anonymous@x", "sip:142abc@x", "617 555 0142 ext. 9", "1+2", "0éééééééé"]
        {
            assert!(Caller::read(written).is_none(), "{written}");
        }
    }
}
