//! A parent who phones the clinic with one task, and answers whatever is asked.

use std::time::Duration;

use antiphon_tests::harness::{Call, Server};
use serde_json::Value;

use super::voices::Voiced;

const MOST_TURNS: usize = 20;
const DAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const DIGITS: [&str; 10] = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
const YESES: [&str; 5] = ["Yes.", "Yes, please.", "That's right.", "Yeah, that works.", "Correct."];
const PICKS: [&str; 3] = ["The first one.", "The second one, please.", "I'll take the earlier one."];
const NO: &str = "No, that's not right.";
const REASON: &str = "It's just a checkup.";
const BYE: &str = "No, that's all, thank you.";

/// A line of `parents.txt`.
#[derive(Clone)]
pub struct Parent {
    pub index: usize,
    pub task: &'static str,
    pub voice: &'static str,
    /// The child whom the call is about, then any twin.
    pub children: Vec<&'static str>,
    pub born: &'static str,
    pub phone: &'static str,
    /// The weekday, and the first and last time, of a right booking.
    pub wanted: Option<(usize, &'static str, &'static str)>,
    opening: &'static str,
    /// Words, or `caller`, `member` or `keys`.
    number: &'static str,
    says_born: &'static str,
    says_name: &'static str,
    says_when: &'static str,
    pub voiced: Voiced,
}

/// One turn of a call, and how long after the caller's last packet the first sound came.
pub struct Exchange {
    pub said: String,
    pub turn: Value,
    pub first_sound: Duration,
}

impl std::fmt::Display for Exchange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (turn, ms) = (&self.turn, self.first_sound.as_millis());
        writeln!(f, "  {:?}, heard as {}", self.said, turn["caller_text"])?;
        write!(f, "    {ms} ms, {}, {}: {}", turn["source"], turn["budget"], turn["agent_text"])
    }
}

enum Move {
    Say(String),
    Press(String),
}

pub fn parents() -> Vec<Parent> {
    let lines = include_str!("parents.txt").lines().filter(|line| !line.starts_with('#'));
    let parents = lines.enumerate().map(|(index, line)| {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let wanted: Vec<_> = cells[10].split_whitespace().collect();
        Parent {
            index,
            task: cells[0],
            voice: cells[1],
            children: cells[2].split('+').collect(),
            born: cells[3],
            phone: cells[4],
            opening: cells[5],
            number: cells[6],
            says_born: cells[7],
            says_name: cells[8],
            says_when: cells[9],
            wanted: wanted.first().map(|day| (day.parse().unwrap(), wanted[1], wanted[2])),
            voiced: Voiced::default(),
        }
    });
    parents.collect()
}

impl Parent {
    pub fn member_id(&self) -> String {
        (52_719_384 + 1_370_219 * self.index).to_string()
    }

    /// Voices what the parent may say, so that the server has the processor to itself during the call.
    pub async fn rehearse(&mut self) {
        let own = ["reason", "want", "new"].map(|id| format!("{}.{id}", self.task));
        let steps =
            ["identify.number", "identify.born", "identify.child"].into_iter().chain(own.iter().map(String::as_str));
        let moves = steps.filter_map(|step| self.answer(step, " or ", 0));
        let lines = moves.filter_map(|next| if let Move::Say(line) = next { Some(line) } else { None });
        let lines: Vec<_> = lines.chain([self.opening, self.yes(), BYE].map(String::from)).collect();
        for line in lines.iter().filter(|line| !line.is_empty()) {
            self.sound(line, false).await;
        }
    }

    /// The same for what is said only after a miss.
    #[allow(dead_code, reason = "only the benchmark minds a parent who is voiced during the call")]
    pub async fn rehearse_second_tries(&mut self) {
        let number = Some(("identify.number", "", true)).filter(|_| self.number != "caller");
        for (step, asked, again) in
            [("identify.born", "", true), ("identify.child", "spell", false)].into_iter().chain(number)
        {
            if let Some(Move::Say(line)) = self.answer(step, asked, 1) {
                self.sound(&line, again).await;
            }
        }
    }

    /// Makes the call. It ends when the agent has done a task, or has given up.
    pub async fn call(&mut self, server: &Server) -> Vec<Exchange> {
        let mut phone = server.phone("clinic").await;
        phone.number = if self.number == "caller" { format!("+1{}", self.phone) } else { "anonymous".into() };
        let mut call = server.dial_from(phone, &[]).await;
        let (mut exchanges, mut turn) = (Vec::<Exchange>::new(), call.reply().await);
        while exchanges.len() < MOST_TURNS && turn["then"].is_null() {
            let is_done = exchanges.iter().any(|exchange| !exchange.turn["outcome"].is_null());
            let step = turn["step"].as_str().unwrap_or_default();
            let times = exchanges.iter().rev().skip(1).filter(|exchange| exchange.turn["step"] == step).count();
            let next = match turn["agent_text"].as_str().unwrap_or_default() {
                _ if is_done => Some(Move::Say(BYE.into())),
                asked => self.answer(step, asked, times),
            };
            let Some(next) = next else { break };
            exchanges.push(self.make(next, &exchanges, &mut call).await);
            turn = exchanges[exchanges.len() - 1].turn.clone();
            if is_done {
                break;
            }
        }
        match turn["then"].as_str() {
            Some("hang_up") => call.hung_up().await,
            Some(_) => {
                call.transfer("200 OK").await;
                call.hung_up().await
            }
            None => call.hang_up().await,
        };
        exchanges
    }

    /// What to do about `asked`, at a step that has been answered this many `times` before.
    fn answer(&self, step: &str, asked: &str, times: usize) -> Option<Move> {
        let (flow, id) = step.split_once('.').unwrap_or_default();
        let wants_keys = ["type", "Press", "keypad"].iter().any(|word| asked.contains(word));
        let say = |line: &str| Some(Move::Say(line.into()));
        let spell =
            |digits: &str| digits.bytes().map(|digit| DIGITS[usize::from(digit - b'0')]).collect::<Vec<_>>().join(" ");
        let date: Vec<_> = self.born.split('-').collect();
        match id {
            "" if wants_keys => {
                let key = ["book", "move", "confirm", "cancel"].iter().position(|task| *task == self.task)? + 1;
                Some(Move::Press(key.to_string()))
            }
            "" if asked.starts_with(&format!("Would you like to {}", self.task)) => say(self.yes()),
            "" => say(self.opening),
            // Outside office hours, this is how the agent gives up.
            _ if flow == "after_hours" => None,
            "number" if wants_keys || self.number == "keys" => Some(Move::Press(format!("{}#", self.phone))),
            "number" if self.number == "member" => say(&spell(&self.member_id())),
            "number" if self.number == "caller" => say(&spell(self.phone)),
            "number" => say(self.number),
            "born" if wants_keys => Some(Move::Press([date[1], date[2], date[0]].concat())),
            "born" => say(self.says_born),
            "child" if wants_keys => Some(Move::Press(keys_for(self.children[0]))),
            "child" if asked.contains("spell") => {
                say(&self.children[0].to_uppercase().chars().map(String::from).collect::<Vec<_>>().join(", "))
            }
            "child" => say(self.says_name),
            _ if flow != self.task && times == 0 => say(&format!("No, I want to {} an appointment.", self.task)),
            _ if flow != self.task => None,
            "reason" => say(REASON),
            "want" => say(self.says_when),
            "new" if !self.is_right(asked) && asked != " or " => say(self.says_when),
            "new" | "sure" if wants_keys => Some(Move::Press(if self.is_right(asked) { "1" } else { "2" }.into())),
            "new" if asked.contains(" or ") => say(PICKS[(self.index + times) % PICKS.len()]),
            "new" => say(self.yes()),
            "sure" if self.is_right(asked) && asked.contains(self.children[0]) => say(self.yes()),
            _ => say(NO),
        }
    }

    /// The parent listens for the right day. The hour is left to the check of the rows.
    fn is_right(&self, asked: &str) -> bool {
        self.wanted.is_none_or(|(day, ..)| asked.contains(DAYS[day]))
    }

    fn yes(&self) -> &'static str {
        YESES[self.index % YESES.len()]
    }

    async fn make(&mut self, next: Move, before: &[Exchange], call: &mut Call) -> Exchange {
        let said = match next {
            Move::Say(line) => {
                let again = before.iter().any(|exchange| exchange.said == line);
                call.say(&self.sound(&line, again).await).await;
                line
            }
            Move::Press(keys) => {
                call.press(&keys).await;
                keys
            }
        };
        let (first_sound, _) = call.first_sound().await;
        Exchange { said, turn: call.reply().await, first_sound }
    }

    /// A line that is said `again` is said anew. Of lines that parents share, there is more than one first take.
    async fn sound(&mut self, line: &str, again: bool) -> Vec<i16> {
        self.voiced.sound(self.voice, line, self.index / 2 % 2 + usize::from(again)).await
    }
}

fn keys_for(name: &str) -> String {
    let key = |letter: u8| char::from(b"22233344455566677778889999"[usize::from(letter.to_ascii_lowercase() - b'a')]);
    name.bytes().map(key).chain(['#']).collect()
}
