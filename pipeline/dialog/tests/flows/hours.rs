//! `[hours]`, and what is known of them.

use antiphon_agent::AgentFile;
use antiphon_agent::script::{Hours, Period};
use antiphon_dialog::Input;
use jiff::civil::{Date, DateTime, date};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::call::{HOSTED, Shop, load};

const HOURS: &str = "[hours]\nmon-fri = '8am-5pm'\nholidays.Christmas = '12-25'\n";
const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const DAY: i32 = 24 * 60;

fn hours(zone: &str, text: &str) -> Hours {
    load(&format!("[hours]\ntime_zone = '{zone}'\n{text}")).unwrap().script.hours.unwrap()
}

fn period(hours: &Hours, at: &str) -> Period {
    hours.at(at.parse().unwrap()).period
}

#[test]
fn a_night_shift_runs_past_midnight_but_not_into_a_holiday_or_out_of_one() {
    let hours = hours("UTC", "fri-sat = '10pm to 2:30am'\nholidays = [2019-03-09, '2019-03-15']");
    for (at, expected) in [
        ("2019-03-01T01:00Z", Period::Closed),
        ("2019-03-01T22:00Z", Period::Open),
        ("2019-03-03T02:29Z", Period::Open),
        ("2019-03-03T02:30Z", Period::Closed),
        ("2019-03-08T23:59Z", Period::Open),
        ("2019-03-09T00:00Z", Period::Holiday),
        ("2019-03-16T01:00Z", Period::Closed),
    ] {
        assert_eq!(period(&hours, at), expected, "{at}");
    }
}

#[test]
fn the_hour_that_is_skipped_opens_at_the_jump_and_the_hour_that_comes_twice_closes_once() {
    let early = hours("America/New_York", "sun = '02:30-09:00'");
    assert_eq!(early.at("2019-03-10T06:59Z".parse().unwrap()).opens, Some(date(2019, 3, 10).at(3, 0, 0, 0)));
    assert_eq!(period(&early, "2019-03-10T07:00Z"), Period::Open);
    let late = hours("America/New_York", "sat = '20:00-01:30'");
    assert_eq!(period(&late, "2019-11-03T01:15-04:00"), Period::Open);
    assert_eq!(period(&late, "2019-11-03T01:15-05:00"), Period::Closed);
}

#[test]
fn holidays_come_once_every_year_by_their_weekday_or_in_a_run() {
    let text = "daily = '00:00-24:00'\nholidays = ['02-29', 'Fourth Thursday of November', 'last mon in may', \
                '2020-08-03 to 2020-08-04']";
    let hours = hours("UTC", text);
    let days = date(2020, 1, 1).series(1.day()).take(731).map(|day| day.to_string());
    let closed: Vec<_> = days.filter(|day| period(&hours, &format!("{day}T12:00Z")) == Period::Holiday).collect();
    let expected = "2020-02-29 2020-05-25 2020-08-03 2020-08-04 2020-11-26 2021-05-31 2021-11-25";
    assert_eq!(closed.join(" "), expected);
    assert_eq!(hours.at("2020-01-01T12:00Z".parse().unwrap()).closes, None);
}

#[test]
fn a_day_replaces_the_same_day_of_an_earlier_key_and_of_an_included_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("first.toml"), "[hours]\ndaily = '8am-5pm'\nsun = 'closed'").unwrap();
    let second = "name = 'second'\ninclude = 'first.toml'\nhours = { time_zone = 'UTC', fri = '8am-12pm' }";
    std::fs::write(folder.path().join("second.toml"), second).unwrap();
    let hours = AgentFile::load(&folder.path().join("second.toml")).unwrap().script.hours.unwrap();
    let friday_to_sunday = [1, 2, 3].map(|day| period(&hours, &format!("2019-03-0{day}T14:00Z")));
    assert_eq!(friday_to_sunday, [Period::Closed, Period::Open, Period::Closed]);
}

/// A week of shifts, each as its first minute and its length, and a holiday.
struct Timetable {
    week: [Vec<(i32, i32)>; 7],
    holiday: Date,
}

impl Timetable {
    fn random(rng: &mut fastrand::Rng, near: Date) -> Self {
        // Most shifts begin or end in the small hours, when clocks change.
        let mut minute = || 15 * if rng.bool() { rng.i32(-6..16).rem_euclid(96) } else { rng.i32(0..96) };
        let mut shift = || (minute(), minute());
        let mut shifts = || [shift(), shift()].map(|(from, until)| (from, (until - from).rem_euclid(DAY)));
        let week =
            [(); 7].map(|()| shifts().into_iter().filter(|&(_, length)| length % 1_000 > 0 && length < 900).collect());
        Self { week, holiday: near + rng.i32(-3..4).days() }
    }

    fn written(&self) -> String {
        let clock = |minute: i32| format!("{:02}:{:02}", minute % DAY / 60, minute % 60);
        let days = DAYS.iter().zip(&self.week).map(|(day, shifts)| {
            let shifts: Vec<_> =
                shifts.iter().map(|(from, long)| format!("{}-{}", clock(*from), clock(from + long))).collect();
            format!("{day} = {shifts:?}\n")
        });
        format!("{}holidays = [{}]", days.collect::<String>(), self.holiday)
    }

    /// As somebody would judge who knows only the clock on the wall.
    fn is_open(&self, clock: DateTime) -> bool {
        let minute = i32::from(clock.hour()) * 60 + i32::from(clock.minute());
        let covers = |day: Date, minute: i32| {
            let mut shifts = self.week[day.weekday().to_monday_zero_offset() as usize].iter();
            day != self.holiday && shifts.any(|&(from, length)| (from..from + length).contains(&minute))
        };
        let today = clock.date();
        today != self.holiday && (covers(today, minute) || covers(today.yesterday().unwrap(), minute + DAY))
    }
}

#[test]
fn any_timetable_agrees_with_a_clock_that_never_goes_back_on_the_days_around_each_change() {
    // Havana changes at midnight, Sao Paulo went back over it, and Lord Howe changes by half an hour.
    let zones = ["America/New_York", "Europe/London", "America/Havana", "America/Sao_Paulo", "Australia/Lord_Howe"];
    for (seed, name) in zones.into_iter().cycle().take(60).enumerate() {
        let (mut rng, zone) = (fastrand::Rng::with_seed(seed as u64), TimeZone::get(name).unwrap());
        let change = zone.following("2012-01-01T00:00Z".parse::<Timestamp>().unwrap()).nth(rng.usize(..12)).unwrap();
        let timetable = Timetable::random(&mut rng, zone.to_datetime(change.timestamp()).date());
        let hours = hours(name, &timetable.written());
        let mut latest = DateTime::MIN;
        let walk = (change.timestamp() - 48.hours()).series(15.minutes()).take(4 * 96).map(|at| {
            latest = latest.max(zone.to_datetime(at));
            (at, timetable.is_open(latest))
        });
        let walk: Vec<_> = walk.collect();
        for (index, &(at, is_open)) in walk.iter().enumerate() {
            let (standing, case) = (hours.at(at), format!("{name} at {at}:\n{}", timetable.written()));
            assert_eq!(standing.period == Period::Open, is_open, "{case}");
            if let Some(&(next, _)) = walk[index..].iter().find(|(_, then)| *then != is_open) {
                assert_eq!(standing.opens.xor(standing.closes), Some(zone.to_datetime(next)), "{case}");
            }
        }
    }
}

#[test]
fn a_mistake_in_the_hours_is_named_with_its_line() {
    for (line, cause) in [
        ("holidays = ['12-25', '02-30']", "holds \"02-30\", which is no date"),
        ("holidays.Easter = '2021-02-29'", "`hours.holidays.Easter` holds \"2021-02-29\", which is no date"),
        ("holidays = 'Christmas'", "which is no date"),
        ("holidays = '2020-08-04 to 2020-08-03'", "which is no date"),
        ("holidays = 20201225", "which is no date"),
        ("time_zone = 'America/Chicgo'", "did you mean \"America/Chicago\"?"),
        ("time_zone = 'Mars/Olympus'", "`hours.time_zone` cannot be \"Mars/Olympus\""),
        ("sat = '9-5'", "write hours like"),
        ("sat = '9:00-5:00'", "add am or pm"),
        ("sat = '08:00-25:00'", "write hours like"),
        ("sat = '08:00-08:00'", "for the whole day"),
        ("saturdy = '08:00-12:00'", "did you mean `saturday`?"),
    ] {
        let error = load(&format!("[hours]\nmon = '08:00-17:00'\n{line}")).unwrap_err();
        assert!(error.starts_with("4: ") && error.contains(cause), "{error}");
    }
    for (text, cause) in [
        ("greeting = { open = 'Hi.', closed = 'Bye.' }", "add [hours]"),
        ("greeting = 'Until {{hours.closes}}.'", "add [hours]"),
        ("greeting = { open = 'Hi.' }\nhours.mon = '8am-5pm'", "needs `closed` too"),
        ("greeting = 'Until {{hours.close}}.'\nhours.mon = '8am-5pm'", "did you mean `closed`?"),
        ("hours.holidays = '12-25'", "names no days"),
    ] {
        let error = load(text).unwrap_err();
        assert!(error.starts_with("2: ") && error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn greetings_rules_and_flows_know_the_hours() {
    let file = format!(
        "greeting = {{ open = 'Hello.', closed = 'We open {{{{hours.opens}}}}.', holiday = 'It is {{{{hours.holiday}}}}.' }}
        rules.night = {{ if = 'hours.closed', keys = '5', keywords = 'anybody', say = 'Nobody is here.' }}
        rules.day = {{ keys = '5', keywords = 'anybody', say = 'We are here until {{{{hours.closes | time}}}}.' }}
        flows.tow = {{ keys = '6', steps = [{{ unless = 'hours.open', say = 'It costs more now.' }}, {{ say = 'On our way.' }}] }}
        {HOURS}"
    );
    for (now, greeting, rule, flow) in [
        ("2019-03-01T16:59", "Hello.", "We are here until 5 PM.", "On our way."),
        ("2019-03-01T17:00", "We open Monday, March 4th at 8 AM.", "Nobody is here.", "It costs more now."),
        ("2019-12-25T10:00", "It is Christmas.", "Nobody is here.", "It costs more now."),
    ] {
        let shop = Shop::at(now, &file).await;
        let mut call = shop.call();
        assert_eq!(shop.responder.opens_plainly(&call.state), greeting == "Hello.");
        assert_eq!(call.send(Input::Opening).await, greeting);
        assert!(call.press("5").await.starts_with(rule) && call.say("is anybody there").await.starts_with(rule));
        assert!(call.press("6").await.starts_with(flow));
    }
}

#[tokio::test]
async fn the_llm_is_told_the_hours_and_its_prompt_can_differ_by_them() {
    let file = format!("prompt = {{ open = 'Sell.', closed = 'Take orders.' }}\n{HOURS}{HOSTED}");
    let briefing = Shop::at("2019-12-25T02:00", &file).await.call().briefing().await;
    let expected =
        "Take orders.\n\nThe business is closed today, for Christmas. It opens on Thursday 2019-12-26 at 08:00.";
    assert!(briefing.starts_with(expected), "{briefing}");
}
