//! The built-in blocks.

mod sum;

use super::Registry;

pub(super) fn install(registry: &mut Registry) {
    registry.insert::<sum::Sum>();
}
