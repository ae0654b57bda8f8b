//! Tells a yes that may be acted on from one with more to it: "okay, is there a charge?", "yes, keep it".

use antiphon_understand::Heard;

/// Words that add nothing to a yes. Any other must come from the question.
const HARMLESS: &str = "yes yeah yay yep yup yea ya yah aye sure ok okay alright all right correct exactly absolutely \
    definitely certainly indeed totally of course fine good great perfect excellent wonderful awesome lovely nice cool \
    fantastic super brilliant much better best works work sounds sound looks seems suits confirm confirmed agreed deal \
    go ahead proceed do does did take got have bet please thanks thank you so very really only just a lot appreciate bye \
    goodbye um uh huh mm hmm mhm oh ah well and then now too it that this the one i we me us my our she he her his him \
    for to on at with is are am be will would should can s ll d m re ve let lets thats like love want wanted need think \
    guess believe said appointment visit time day slot number everything both sir madam ma your help nicely again set";
/// These may also stand in a time, which has been checked against the question's.
const OF_A_TIME: &str = "half quarter past o clock in morning afternoon evening next pm p media cuarto";

/// Whether every word is harmless, or is one of `known`.
pub(crate) fn is_plain(words: &str, known: &str) -> bool {
    let (said, known) = (split(words), split(known));
    let heard = Heard::new(words);
    let is_listed = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let is_of_the_time =
        |word: &str| heard.time().is_some() && (is_listed(OF_A_TIME, word) || Heard::new(word).digits(&[]).is_some());
    let is_allowed = |word: &String| {
        is_listed(HARMLESS, word) || known.contains(word) || is_of_the_time(word) || Heard::new(word).is_harmless()
    };
    // "Okay?" waits for more, but a recognizer may put that mark after any lone "yes".
    (said.len() == 1 && (!heard.is_question() || heard.has_phrase(crate::wording::YES)))
        || (said.iter().all(is_allowed) && !heard.is_question())
}

/// Whether the words are a lone one, or hold one of these phrases. To "Shall I cancel it?", "that time works" is no yes.
pub(crate) fn is_outright(words: &str, phrases: &[String]) -> bool {
    let heard = Heard::new(words);
    split(words).len() == 1 || phrases.iter().any(|phrase| heard.has_phrase(phrase))
}

/// The words in lower case, less these phrases.
pub(crate) fn without(words: &str, phrases: &[String]) -> String {
    let plain = |text: &str| text.to_lowercase().replace('’', "'");
    phrases.iter().fold(plain(words), |words, phrase| words.replace(&plain(phrase), " "))
}

fn split(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}
