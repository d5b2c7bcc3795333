//! Values that users' changes cannot move, not even for one position: those of a what-if candidate under `--hold`.

use weir_operators::control::Setting;

use super::Runtime;

#[derive(Default)]
pub(super) struct Held {
    settings: Vec<Setting>,
    /// Whether the changes that are made now are to be held.
    is_open: bool,
}

impl Held {
    /// Adds to a change the held values that it would replace, or holds it.
    pub fn amend(&mut self, change: &mut Vec<Setting>) {
        if self.is_open {
            return self.settings.extend(change.iter().cloned());
        }
        let is_touched =
            |held: &&Setting| change.iter().any(|it| it.variable == held.variable && it.scope.key == held.scope.key);
        let touched: Vec<_> = self.settings.iter().filter(is_touched).cloned().collect();
        change.retain(|it| touched.iter().all(|held| (&held.variable, &held.scope) != (&it.variable, &it.scope)));
        change.extend(touched);
    }
}

impl Runtime {
    /// Lets go of the values that are held, and holds those of the changes that are made until [`Runtime::stop_holding_more`].
    pub fn hold(&mut self) {
        self.held = Held { settings: Vec::new(), is_open: true };
    }

    /// Ends what [`Runtime::hold`] began. The values stay held.
    pub fn stop_holding_more(&mut self) {
        self.held.is_open = false;
    }
}
