//! Reads dates, times, answers, digits and names as people say them.
