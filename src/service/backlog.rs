//! The jobs that wait, and which of them to do next.
//!
//! A job's payoff grows while it waits, and the rate of that says what it is about to lose. A job is *due* once what
//! it has lost, with what it would lose over a short horizon, covers its cost. The others are done only in spare time.
//!
//! When a large program starts, far more can be due than the compiler keeps up with. Then jobs are *hurried*, which
//! makes slower code sooner.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::policy::Job;
use super::spare_time::SpareTime;
use crate::runtime::Realm;

/// How much longer a function is expected to go on as it does now, in seconds.
const HORIZON: f32 = 0.6;
/// A program that has run before is likely to run again, and its code is kept for that.
const WARM_HORIZON: f32 = 4.0;
/// A rate may be that of a short burst. It counts only from this payoff on, which bounds what a wrong guess wastes.
const MIN_PAYOFF: f32 = 0.15;
/// A rate is taken over at least this time.
const MIN_AGE: Duration = Duration::from_millis(10);
/// Ranking takes the counters that the program is writing out of its cache. So it is done no more often than this, and
/// less often if many jobs wait.
const RANKING_INTERVAL: Duration = Duration::from_millis(3);
const RANKING_INTERVAL_PER_JOB: Duration = Duration::from_micros(25);
/// The interpreter's form of about this many opcodes fits in the processor's cache. With more of them in use it is slower
/// than a payoff assumes, by up to the factor below.
const CACHED_OPCODES: f32 = 25_000.0;
const MAX_SLOWDOWN: f32 = 5.0;
/// A function is in use if its payoff grows by this much in a second.
const MIN_RUNNING_RATE: f32 = 0.05;
/// In opcodes, which take about 20 ms to compile.
const OVERLOAD: u64 = 4000;

struct Waiting {
    job: Job,
    realm: Arc<Realm>,
    /// When it came, and its payoff then.
    arrival: (Instant, f32),
    /// Its payoff at the horizon, as of the last ranking. At one it is due.
    worth: f32,
    /// Whether its function was being run much then.
    is_running: bool,
}

impl Waiting {
    /// Its cost if it is due and keeps a function in the interpreter meanwhile, as only a first compilation does.
    fn due_cost(&self) -> u64 {
        if self.worth >= 1.0 && self.job.replaces.is_none() { self.job.cost } else { 0 }
    }
}

pub(super) struct Backlog {
    /// The best is last.
    jobs: Vec<Waiting>,
    /// Those that have come since the last ranking, and were not yet due then.
    arrivals: Vec<Waiting>,
    ranked_at: Option<Instant>,
    horizon: f32,
    has_spare_time: bool,
    /// The sum of [`Waiting::due_cost`].
    due_cost: u64,
    pub spare_time: SpareTime,
}

impl Backlog {
    pub(super) fn new() -> Backlog {
        let (jobs, arrivals, spare_time) = (Vec::new(), Vec::new(), SpareTime::new());
        Backlog { jobs, arrivals, ranked_at: None, horizon: HORIZON, has_spare_time: false, due_cost: 0, spare_time }
    }

    pub(super) fn set_warm(&mut self) {
        self.horizon = WARM_HORIZON;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.arrivals.is_empty()
    }

    /// Says whether the job is due already.
    pub(super) fn add(&mut self, job: Job, realm: Arc<Realm>) -> bool {
        let payoff = job.payoff();
        let waiting = Waiting { job, realm, arrival: (Instant::now(), payoff), worth: payoff, is_running: false };
        if payoff >= 1.0 {
            self.due_cost += waiting.due_cost();
            self.jobs.insert(self.jobs.partition_point(|other| other.worth <= payoff), waiting);
        } else {
            self.arrivals.push(waiting);
        }
        payoff >= 1.0
    }

    /// Whether a busy program is held up by more than the compiler can do soon.
    pub(super) fn is_overloaded(&self) -> bool {
        self.due_cost > OVERLOAD && !self.has_spare_time
    }

    pub(super) fn take_next(&mut self) -> Option<Job> {
        let interval = RANKING_INTERVAL.max(RANKING_INTERVAL_PER_JOB * self.jobs.len() as u32);
        if self.ranked_at.is_none_or(|time| time.elapsed() >= interval) {
            self.rank();
        }
        loop {
            let best = self.jobs.pop_if(|best| best.worth >= 1.0 || self.has_spare_time)?;
            self.due_cost -= best.due_cost();
            if best.arrival.0.elapsed() < MIN_AGE || !best.job.may_be_needless() {
                return Some(Job { is_hurried: self.is_overloaded(), ..best.job });
            }
            // If the frame is still there, it will ask again.
            best.job.withdraw();
        }
    }

    fn rank(&mut self) {
        let now = *self.ranked_at.insert(Instant::now());
        self.jobs.append(&mut self.arrivals);
        let interpreted = self.jobs.iter().filter(|waiting| waiting.job.replaces.is_none() && waiting.is_running);
        let slowdown =
            (1.0 + interpreted.map(|waiting| waiting.job.cost).sum::<u64>() as f32 / CACHED_OPCODES).min(MAX_SLOWDOWN);
        for Waiting { is_running, job, arrival: (time, first), worth, .. } in &mut self.jobs {
            let (payoff, scale) = (job.payoff(), if job.replaces.is_none() { slowdown } else { 1.0 });
            // Between two infinite payoffs there is no difference.
            let rate = (payoff - *first).max(0.0) / (now - *time).max(MIN_AGE).as_secs_f32();
            *is_running = rate >= MIN_RUNNING_RATE;
            let projected = scale * (payoff + rate * self.horizon);
            *worth = if scale * payoff >= MIN_PAYOFF { projected } else { projected / (1.0 + projected) };
        }
        self.jobs.sort_by(|a, b| a.worth.total_cmp(&b.worth));
        self.has_spare_time = self.spare_time.is_any();
        self.due_cost = self.jobs.iter().map(Waiting::due_cost).sum();
    }

    pub(super) fn remove(&mut self, realm: &Realm) -> Vec<Job> {
        self.jobs.append(&mut self.arrivals);
        // The order and the sums are stale until the next ranking.
        self.ranked_at = None;
        self.jobs.extract_if(.., |waiting| std::ptr::eq(&*waiting.realm, realm)).map(|waiting| waiting.job).collect()
    }
}
