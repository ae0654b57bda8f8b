//! Reads `/metrics`.

/// The sum of a metric's series whose labels hold each of `labels`, such as `budget="met"`.
pub fn total(scrape: &str, name: &str, labels: &[&str]) -> f64 {
    let series = scrape.lines().filter_map(|line| line.rsplit_once(' '));
    let named = series.filter(|(series, _)| series.split('{').next() == Some(name));
    let wanted = named.filter(|(series, _)| labels.iter().all(|label| series.contains(label)));
    wanted.map(|(_, value)| value.parse::<f64>().expect("a number")).sum()
}
