//! Which agent a telephone number reaches, however the carrier writes it.

use std::sync::Arc;

use crate::switchboard::{Desk, Switchboard, dial_key};

/// A shorter number is an extension, and has to match in full.
const SHORTEST_NATIONAL: usize = 7;
const LONGEST_COUNTRY_CODE: usize = 3;

/// The agent that takes a call, as if the server had no agents but those of `tenants`. `None` is every tenant.
///
/// It is the one for the first of `called` that names one. Failing that it is the first agent, unless that could hand
/// the call to the wrong tenant.
pub fn desk_for(board: &Switchboard, called: &[String], tenants: Option<&[String]>) -> Option<Arc<Desk>> {
    let all = board.desks();
    let desks = || all.iter().filter(|desk| tenants.is_none_or(|tenants| tenants.contains(&desk.file.tenant)));
    let named = |dialled: &String| {
        let key = dial_key(dialled);
        desks().find(|desk| desk.file.numbers.iter().chain([&desk.file.name]).any(|own| dial_key(own) == key))
    };
    // A number that could be either of two agents' names neither.
    let numbered = |dialled: &String| {
        let mut found = desks().filter(|desk| desk.file.numbers.iter().any(|own| is_same(own, dialled)));
        found.next().filter(|_| found.next().is_none())
    };
    let has_one_tenant = |first: &&Arc<Desk>| {
        desks().all(|desk| desk.file.tenant == first.file.tenant)
            && tenants.unwrap_or_default().iter().all(|tenant| *tenant == first.file.tenant)
    };
    let found = called.iter().find_map(|dialled| named(dialled).or_else(|| numbered(dialled)));
    found.or_else(|| desks().next().filter(has_one_tenant)).cloned()
}

/// Each way to read a number: its digits without the prefix for dialling abroad or at home, and whether they then
/// begin with a country code for sure. `011` is the way out of North America, and the start of some British numbers.
fn readings(number: &str) -> Vec<(String, bool)> {
    let digits = dial_key(number);
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Vec::new();
    } else if number.trim_start().starts_with('+') {
        return vec![(digits, true)];
    }
    let abroad =
        ["00", "011", "0011"].into_iter().filter_map(|prefix| Some((digits.strip_prefix(prefix)?.into(), true)));
    abroad.chain([(digits.strip_prefix('0').unwrap_or(&digits).into(), false)]).collect()
}

fn is_same(one: &str, other: &str) -> bool {
    let ends = |(long, _): &(String, bool), (short, is_whole): &(String, bool)| {
        let room = if *is_whole { 0 } else { LONGEST_COUNTRY_CODE };
        short.len() >= SHORTEST_NATIONAL && long.strip_suffix(short).is_some_and(|country| country.len() <= room)
    };
    let others = readings(other);
    readings(one).iter().any(|one| others.iter().any(|other| ends(one, other) || ends(other, one)))
}

#[cfg(test)]
mod tests {
    use super::is_same;

    #[test]
    fn national_and_international_forms_are_one_number() {
        let forms = [
            &["+12025550100", "12025550100", "2025550100", "0012025550100", "(202) 555-0100", "+1-202-555-0100;npdi"][..],
            &["+442079460123", "02079460123", "00442079460123", "011442079460123", "0011442079460123", "442079460123"],
            // Leeds begins as the North American prefix for abroad does.
            &["+441134960123", "01134960123"],
            &["+390655501234", "0655501234"],
        ];
        for (index, one) in forms.iter().enumerate() {
            for (other_index, other) in forms.iter().enumerate() {
                let pairs = one.iter().flat_map(|one| other.iter().map(move |other| (one, other)));
                pairs.for_each(|(one, other)| assert_eq!(is_same(one, other), index == other_index, "{one} {other}"));
            }
        }
    }

    #[test]
    fn extensions_local_numbers_and_other_countries_are_not() {
        for other in ["0100", "5550100", "+442025550100", "+2025550100", "*2025550100", "desk"] {
            assert!(!is_same("+12025550100", other), "{other}");
        }
        assert!(!is_same("100", "1100"));
    }
}
