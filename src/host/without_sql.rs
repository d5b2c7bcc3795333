//! What a host does with SQL when it is built without the feature `sql`: it refuses it.

use weir_operators::data::{Name, Value};

use super::{Host, SessionAction, Set};
use crate::Error;
use crate::catalog::App;

/// There is nothing to hold.
#[derive(Clone, Debug, Default)]
pub struct Database;

/// No statement is answered.
pub enum Reply {}

fn refusal() -> Error {
    Error::refused("this weir was built without the feature `sql`")
}

impl Host {
    /// There are no materialized views.
    pub fn publish_views(&mut self) -> Result<(), Error> {
        Ok(())
    }

    pub(super) fn load_sql(&mut self, _file: &str, _text: &str) -> Result<(), Error> {
        Err(refusal())
    }

    pub(super) fn apply_sql(&mut self, _text: &str) -> Result<(), Error> {
        Err(refusal())
    }

    pub(super) fn act_in_session(&mut self, _session: &str, _action: &SessionAction) -> Result<(), Error> {
        Err(refusal())
    }

    pub(super) fn options(&mut self, _name: Option<&str>) -> Result<Vec<(Name, Name, Value)>, Error> {
        Ok(Vec::new())
    }

    pub(super) fn set_options(&mut self, _set: &Set) -> Result<bool, Error> {
        Ok(false)
    }

    pub(super) fn save_sql(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Schemas in the checkpoint are then refused, as apps without a text.
    pub(super) fn restore_sql(_bytes: &[u8]) -> Result<(Database, Vec<App>), Error> {
        Ok(Default::default())
    }
}
