//! The compile service: what is compiled, when, and on which thread.

mod config;

pub(crate) use config::Config;
pub use config::Mode;

use crate::interp;
use crate::link::{Body, Code, Executor};
use crate::runtime::{Realm, Result, Word};
use std::sync::Arc;

pub(crate) struct Service;

impl Service {
    pub(crate) fn new(_: Config) -> Arc<Service> {
        Arc::new(Service)
    }
}

impl Executor for Service {
    fn run(&self, body: Arc<Body>, args: &[Word]) -> Result<Word> {
        interp::run(&body, args, None)
    }

    fn retire(&self, _: &Realm, _: Arc<dyn Code>) {}

    fn reloaded(&self, _: &Realm) {}

    fn release(&self, _: &Realm) {}
}
