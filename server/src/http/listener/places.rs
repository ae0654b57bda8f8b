//! The limit on connections. Those that only hold a place lose it first, so that they can keep nobody out.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes};
use hyper::body::{Frame, SizeHint};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub(super) struct Places {
    most: usize,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    /// Counts events, to name connections and to order them.
    clock: u64,
    by_id: HashMap<u64, Holder>,
}

struct Holder {
    requests: usize,
    idle_since: u64,
    evicted: CancellationToken,
}

/// One connection's.
pub(super) struct Place {
    places: Arc<Places>,
    id: u64,
    pub(super) evicted: CancellationToken,
}

/// A request that is being answered.
pub(super) struct Busy(Arc<Place>);

impl Places {
    pub(super) fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, taken: Mutex::default() })
    }

    /// `None` if every place has a request under way.
    pub(super) fn take(self: &Arc<Self>) -> Option<Arc<Place>> {
        let mut taken = self.taken.lock();
        if taken.by_id.len() >= self.most {
            let idle = taken.by_id.iter().filter(|(_, holder)| holder.requests == 0);
            let longest = *idle.min_by_key(|(_, holder)| holder.idle_since)?.0;
            taken.by_id.remove(&longest)?.evicted.cancel();
        }
        taken.clock += 1;
        let (id, evicted) = (taken.clock, CancellationToken::new());
        taken.by_id.insert(id, Holder { requests: 0, idle_since: id, evicted: evicted.clone() });
        Some(Arc::new(Place { places: self.clone(), id, evicted }))
    }
}

impl Place {
    pub(super) fn busy(self: &Arc<Self>) -> Busy {
        if let Some(holder) = self.places.taken.lock().by_id.get_mut(&self.id) {
            holder.requests += 1;
        }
        Busy(self.clone())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.places.taken.lock().by_id.remove(&self.id);
    }
}

impl Busy {
    /// Keeps the place busy until the body has been sent.
    pub(super) fn until_sent(self, body: Body) -> Body {
        Body::new(Sending { body, _busy: self })
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let Taken { clock, by_id } = &mut *self.0.places.taken.lock();
        *clock += 1;
        if let Some(holder) = by_id.get_mut(&self.0.id) {
            (holder.requests, holder.idle_since) = (holder.requests - 1, *clock);
        }
    }
}

struct Sending {
    body: Body,
    _busy: Busy,
}

impl hyper::body::Body for Sending {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_idle_gives_way_and_a_busy_one_never_does() {
        let places = Places::new(3);
        let [streaming, recent, idle] = [(); 3].map(|()| places.take().unwrap());
        let _stream = streaming.busy();
        drop(recent.busy());
        let newcomer = places.take().unwrap();
        assert_eq!([&streaming, &recent, &idle].map(|place| place.evicted.is_cancelled()), [false, false, true]);

        let requests = [recent.busy(), newcomer.busy()];
        assert!(places.take().is_none());
        drop((requests, newcomer));
        assert!(places.take().is_some() && !recent.evicted.is_cancelled());
    }
}
