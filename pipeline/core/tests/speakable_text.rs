//! What a model writes becomes phrases that a voice can say.

use antiphon_core::speech::{Phrase, Phraser};

fn phrases<'a>(tokens: impl IntoIterator<Item = &'a str>) -> Vec<Phrase> {
    let mut phraser = Phraser::default();
    let mut phrases: Vec<_> = tokens.into_iter().flat_map(|token| phraser.push(token)).collect();
    phrases.extend(phraser.finish());
    phrases
}

fn spoken(phrases: &[Phrase]) -> String {
    phrases.iter().map(Phrase::spoken).collect::<Vec<_>>().join(" ")
}

/// Checks lines of `text => what it becomes`, in which `⏎` is a line break.
fn check(table: &str, convert: impl Fn(&str) -> String) {
    let rows = table.lines().filter(|row| !row.trim().is_empty()).map(|row| row.trim().split_once(" =>").unwrap());
    let results = rows.map(|(text, wanted)| (text, convert(&text.replace('⏎', "\n")), wanted.trim()));
    let wrong: Vec<_> = results.filter(|(_, got, wanted)| got != wanted).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn said_as(table: &str) {
    check(table, |text| spoken(&phrases([text])));
}

fn cut_as(table: &str) {
    check(table, |text| phrases([text]).iter().map(Phrase::written).collect::<Vec<_>>().join(" | "));
}

#[test]
fn r6_markup_code_and_emoji_leave_nothing_unspeakable() {
    said_as(
        r#"
        That is **very** _good_, ~~not~~ `fine`. => That is very good, not fine.
        ## Hours⏎⏎- Weekdays⏎* **Weekends**⏎---⏎> Come by => Hours. Weekdays. Weekends. Come by
        Steps:⏎1. Unplug it⏎2) Wait. => Steps: one, Unplug it. two, Wait.
        42. => forty-two.
        Run this:⏎```sh⏎rm -rf *⏎```⏎Then wait. => Run this: Then wait.
        See [our page](https://example.com/a_(b)) [1] today. => See our page today.
        | Day | Open |⏎|---|:--:|⏎| Monday | yes | => Day, Open, Monday, yes,
        <p>One<br/>and <b>two</b></p><|im_end|> => One. and two.
        I am so very glad you called 😀! Bye 👩‍👩‍👧 :) :wave: ℹ️ => I am so very glad you called! Bye
        👍 *** =>
        She said “it’s fine” (twice)—really... ok => She said it's fine twice, really, ok
        Q&A: 2 + 2 = 4, 3 < 5, 6 * 7, 9 - 4 = 5 => Q and A: two plus two equals four, three less than five, six times seven, nine minus four equals five
        Set `max_size` in a well-known café. => Set max size in a well-known café.
        "#,
    );
}

#[test]
fn r6_addresses_are_said_as_a_listener_could_type_them() {
    said_as(
        "
        Visit https://www.example.com/help. => Visit example dot com slash help.
        https://example.org/a/8f3e/x.html?id=1&b=2#top => example dot org
        Try bike-shop.co.uk, or <http://example.net>. => Try bike dash shop dot co dot uk, or example dot net.
        Mail jo.lee_2@example.com! => Mail jo dot lee underscore two at example dot com!
        ",
    );
}

#[test]
fn r8_times_and_dates_are_said_as_a_person_says_them() {
    said_as(
        "
        3:30 PM, 9:05am, 8:00, 16:45 => three thirty PM, nine oh five AM, eight o'clock, four forty-five PM
        At 9 a.m. on Mon. or 2 p.m. Friday. => At nine AM on Monday or two PM Friday.
        We close at 5 p.m. Call first. => We close at five PM. Call first.
        Mon-Fri, 9am–5pm, 10-2 pm, 9:00 AM - 5:30 PM => Monday to Friday, nine AM to five PM, ten to two PM, nine AM to five thirty PM
        March 5, 2019, or Sept. 21st => March fifth, twenty nineteen, or September twenty-first
        on 5 March 2005 or the 2nd of May => on the fifth of March, two thousand five or the second of May
        2019-03-05; 12/25/2024; 25/12/24 => March fifth, twenty nineteen; December twenty-fifth, twenty twenty-four; December twenty-fifth, twenty-four
        May I come on 3/4, or June 5-7? => May I come on March fourth, or June fifth to seventh?
        In 1066, 1905, the 1980s, 1939-1945 => In ten sixty-six, nineteen oh five, the nineteen eighties, nineteen thirty-nine to nineteen forty-five
        ",
    );
}

#[test]
fn r8_prices_and_measures_are_said_as_a_person_says_them() {
    said_as(
        "
        $3.50, $1, $0.99, £1.01, €20.00 => three dollars and fifty cents, one dollar, ninety-nine cents, one pound and one penny, twenty euros
        $1,250 or $2.5 million or $10k => one thousand two hundred fifty dollars or two point five million dollars or ten thousand dollars
        $5-$10, or $9/month => five to ten dollars, or nine dollars per month
        3.5 mg, 1 kg, 5-10ml, 60 km/h => three point five milligrams, one kilogram, five to ten milliliters, sixty kilometers per hour
        It is -4°C, 20% or 5%-7.25% => It is minus four degrees Celsius, twenty percent or five percent to seven point two five percent
        Use 2 lbs. of it. Add 1500 g. Stir. => Use two pounds of it. Add one thousand five hundred grams. Stir.
        3/4 cup, 2 1/2 tsp, 1½ hours => three quarters cup, two and a half teaspoons, one and a half hours
        1,000,001 or 50000, the 12th or 103rd => one million one or fifty thousand, the twelfth or one hundred third
        5 in all, 24/7, 120/80, 3:1, ~8 => five in all, twenty-four seven, one hundred twenty over eighty, three to one, about eight
        a 10-minute walk, 500-1000 steps => a ten minute walk, five hundred to one thousand steps
        ",
    );
}

#[test]
fn r8_phone_numbers_and_ids_are_said_digit_by_digit() {
    said_as(
        "
        (555) 555-0142 => five five five, five five five, zero one four two
        555-0142 or 5555550142 => five five five, zero one four two or five five five, five five five, zero one four two
        1-800-555-0142 => one, eight hundred, five five five, zero one four two
        +44 20 7946 0958. => plus four four, two zero, seven nine four six, zero nine five eight.
        Call 911, ext. 204. => Call nine one one, extension two zero four.
        Your code is 1984, order #482, zip 02139. => Your code is one nine eight four, order number four eight two, zip zero two one three nine.
        XK-4821B, A4 => X-K, four eight two one B, A-four
        No, 365 days. The card ending in 4417. => No, three hundred sixty-five days. The card ending in four four one seven.
        B12, COVID-19, version 2.10.1 => B twelve, COVID nineteen, version two point ten point one
        ",
    );
}

#[test]
fn r8_abbreviations_are_said_in_full() {
    said_as(
        "
        On Monday Dr. Lee and Mrs. J. Ray are in. => On Monday Doctor Lee and Missus J Ray are in.
        It is at 12 Elm Dr. Ask for St. Mary's on Main St. => It is at twelve Elm Drive. Ask for Saint Mary's on Main Street.
        Fruit, e.g. figs, etc. Then rest. => Fruit, for example figs, et cetera. Then rest.
        No. 5 is too many for bus No. 7. => No. five is too many for bus number seven.
        The U.S. Navy saw the Sun. Take vitamin C. It helps. => The U-S Navy saw the Sun. Take vitamin C. It helps.
        ",
    );
}

#[test]
fn r7_phrases_break_between_things_and_never_inside_them() {
    cut_as(
        "
        Please see Dr. Lee today. => Please see Dr. Lee | today.
        Now take 3.5 mg daily. => Now take 3.5 mg | daily.
        It opened in 1980. Then it grew. => It opened in 1980. | Then it grew.
        That was March 5, 2019, I think. => That was March 5, 2019, | I think.
        Just call (555) 555-0142 now. => Just call (555) 555-0142 | now.
        It costs **$2 million** or so. => It costs $2 million | or so.
        ",
    );
}

#[test]
fn the_first_phrase_is_short_the_second_is_prompt_and_later_ones_are_clauses() {
    cut_as(
        "
        We open at eight on weekdays. => We open at eight | on weekdays.
        Come out to the edge of town. => Come out to the edge | of town.
        Yes. We can do that today. => Yes. | We can do | that today.
        Sure, I can help, but not today. => Sure, I can | help, | but not today.
        Our shop sells many kinds of bikes that people ride daily, and also, when we have time, mends them. => Our shop sells | many kinds of bikes that people ride | daily, and also, when we have time, | mends them.
        ",
    );
    let lengths: Vec<_> = phrases([&*"the ".repeat(70)]).iter().map(|phrase| phrase.words.len()).collect();
    assert_eq!(lengths, [5, 9, 24, 24, 8]);
}

#[test]
fn the_first_phrase_leaves_with_the_token_that_shows_it_to_be_whole() {
    let streams: [(&[&str], &str); 6] = [
        (&["I", " can", " help", " with"], "I can help"),
        (&["Yes", ",", " of", " course", ","], "Yes, of course,"),
        (&["Yes", "."], "Yes."),
        (&["It", " is", " ", "4", "2", " degrees"], "It is 42"),
        (&["It", " is", " 3", ".", "5", " m", "g", " each"], "It is 3.5 mg"),
        (&["Tickets", " for", " May", " are"], "Tickets for May"),
    ];
    for (tokens, first) in streams {
        let mut phraser = Phraser::default();
        let (last, earlier) = tokens.split_last().unwrap();
        assert!(earlier.iter().all(|token| phraser.push(token).is_empty()), "{first}");
        assert_eq!(phraser.push(last).iter().map(Phrase::written).collect::<Vec<_>>(), [first]);
    }
}

#[test]
fn words_in_hand_are_whole_words_and_never_half_a_number_or_a_name() {
    let table = "
        Cert =>
        Well th => Well
        Sure, => Sure,
        Take 3. => Take
        Take 3.5 m => Take
        Ask Dr. Le => Ask
        Call (555) 55 => Call
    ";
    check(table, |text| {
        let mut phraser = Phraser::default();
        assert!(phraser.push(text).is_empty());
        let phrase = phraser.words_in_hand();
        assert!(phraser.words_in_hand().is_none());
        phrase.map(|phrase| phrase.written()).unwrap_or_default()
    });
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let pieces = "Dr.|St.|No.|J.|March|May|5|1|05|2019|3.5|1,000|999999999999999999999|555|0142|1/2|½|mg|km/h|p.m.|am|$|£|%|°|th|s|\
                  million|the|Lee|word|code|é|字|😀|.|,|:|?|-|–|—|/|+|#|@|(|)|[|]|<|>|*|_|`|```|\"|'|\n|http://|.com|x";
    let pieces: Vec<_> = pieces.split('|').chain(["|"]).collect();
    let piece = |_| match random.u8(..10) {
        0 => random.char(..).to_string(),
        1 => random.char(..'\u{3000}').to_string(),
        2..6 => format!("{} ", pieces[random.usize(..pieces.len())]),
        _ => pieces[random.usize(..pieces.len())].into(),
    };
    (0..25).map(piece).collect()
}

fn random_tokens<'a>(mut text: &'a str, random: &mut fastrand::Rng) -> Vec<&'a str> {
    let mut tokens = Vec::new();
    while !text.is_empty() {
        let token;
        (token, text) = text.split_at(text.floor_char_boundary(random.usize(..8)));
        tokens.push(token);
    }
    tokens
}

#[test]
fn any_text_however_it_is_cut_gives_the_same_speakable_phrases() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..3_000 {
        let text = random_text(&mut random);
        let whole = phrases([&*text]);
        assert_eq!(phrases(random_tokens(&text, &mut random)), whole, "{text:?}");
        let speakable = |c: char| c.is_alphabetic() || " '-.,!?;:".contains(c) || ('\u{300}'..='\u{36f}').contains(&c);
        assert!(spoken(&whole).chars().all(speakable), "{text:?}: {}", spoken(&whole));
        assert!(whole.iter().all(|phrase| phrase.spoken().contains(char::is_alphabetic)), "{text:?}");
    }
}

#[test]
fn taking_the_words_in_hand_at_any_moment_changes_no_word() {
    let mut random = fastrand::Rng::with_seed(7);
    // A mark that stands alone is lost when the word before it has gone.
    let words = |phrases: &[Phrase]| spoken(phrases).replace(['.', ',', '!', '?', ';', ':'], "");
    for _ in 0..1_000 {
        let text = random_text(&mut random);
        let (mut phraser, mut hurried) = (Phraser::default(), Vec::new());
        for token in random_tokens(&text, &mut random) {
            hurried.extend(phraser.push(token));
            hurried.extend(phraser.words_in_hand());
        }
        hurried.extend(phraser.finish());
        assert_eq!(words(&hurried), words(&phrases([&*text])), "{text:?}");
    }
}

/// Each character's work is a pass over what is held, so bounding that keeps the whole linear.
#[test]
fn huge_input_of_any_kind_leaves_little_held_and_no_long_phrase() {
    let starts = ["", "5 ", "```", "[a](", "<a", "http://"];
    for (start, unit) in
        starts.iter().flat_map(|start| ["a", "7", "555 ", "Mr. ", "<", "(", "* ", ", ", "\n"].map(|unit| (start, unit)))
    {
        let mut phraser = Phraser::default();
        let phrases = phraser.push(&format!("{start}{}", unit.repeat(4_000)));
        assert!(format!("{phraser:?}").len() < 3_000, "{start:?} then {unit:?}");
        assert!(phrases.iter().all(|phrase| phrase.spoken().len() < 1_500), "{start:?} then {unit:?}");
    }
}
