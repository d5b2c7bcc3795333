//! Values that users' changes cannot move, not even for one position: those of a what-if candidate under `--hold`.

use weir_operators::control::Setting;

use super::Runtime;

#[derive(Default)]
pub(super) struct Held {
    settings: Vec<Setting>,
    /// Whether the changes that are made now are to be held.
    is_open: bool,
}

/// Whether one of `settings` is for the same variable and scope as another.
fn sets(settings: &[Setting], other: &Setting) -> bool {
    settings.iter().any(|it| it.variable == other.variable && it.scope == other.scope)
}

impl Held {
    /// Adds to a change the held values that it would replace, or holds it.
    pub fn amend(&mut self, change: &mut Vec<Setting>) {
        if self.is_open {
            self.settings.retain(|held| !sets(change, held));
            return self.settings.extend(change.iter().cloned());
        }
        let is_touched =
            |held: &&Setting| change.iter().any(|it| it.variable == held.variable && it.scope.key == held.scope.key);
        let touched: Vec<_> = self.settings.iter().filter(is_touched).cloned().collect();
        change.retain(|it| !sets(&touched, it));
        change.extend(touched);
    }
}

impl Runtime {
    /// Says whether the values of the changes that follow are to be held. Those that are held already stay so.
    pub fn hold(&mut self, holds: bool) {
        self.held.is_open = holds;
    }
}
