//! `block.and`, `block.or` and `block.not`, over levels. One that has had no value yet is false.

use super::FAN_IN;
use crate::block::{Block, Kind, Parameters, Signature, Step};

/// Whether all the levels are true, or else whether any is.
pub struct Connective<const ALL: bool>;

pub type And = Connective<true>;
pub type Or = Connective<false>;

impl<const ALL: bool> Block for Connective<ALL> {
    type State = ();

    fn signature() -> Signature {
        Signature::new(if ALL { "and" } else { "or" }).levels(Kind::Boolean).output("value")
    }

    fn new(_: &Parameters<'_>) -> Result<Self, String> {
        Ok(Connective)
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        if (0..FAN_IN).any(|input| step.is_new(input)) {
            let decided = (0..FAN_IN).any(|input| step.is_connected(input) && step.is_true(input) != ALL);
            step.output("value", decided != ALL);
        }
        Ok(())
    }
}

pub struct Not;

impl Block for Not {
    type State = ();

    fn signature() -> Signature {
        Signature::new("not").input("value", Kind::Boolean).output("value")
    }

    fn new(_: &Parameters<'_>) -> Result<Not, String> {
        Ok(Not)
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        step.output("value", step.value("value").map(|value| !value.is_true()));
        Ok(())
    }
}
