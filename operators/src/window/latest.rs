//! The latest row of a window that folds, which is needed only when the window closes.
//!
//! Copying it for every key in every epoch would cost more than the fold. So it stays in its batch, and that batch is
//! kept for a few epochs: by then a busy key has a later row, and only the rows of silent keys are copied.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::{Batch, Name, Row, Value};
use crate::keyed::Activation;

/// How many earlier batches are kept.
const KEPT_BATCHES: usize = 2;

/// The latest row of a window.
#[derive(Clone, Debug, Default)]
pub(super) struct Latest {
    /// Its index, if it is in the batch in hand.
    index: Option<u32>,
    earlier: Option<Rc<RefCell<Place>>>,
}

#[derive(Debug)]
enum Place {
    InBatch(Rc<Batch>, u32),
    Copied(Row),
}

/// A batch, and the places that have pointed into it.
type Kept = (Rc<Batch>, Vec<Weak<RefCell<Place>>>);

/// The batches that latest rows may be in.
#[derive(Default)]
pub(super) struct Recent {
    in_hand: Option<Kept>,
    earlier: VecDeque<Kept>,
}

impl Place {
    fn row(&self) -> Row {
        match self {
            Place::InBatch(batch, index) => batch.row(*index as usize),
            Place::Copied(row) => row.clone(),
        }
    }
}

impl Latest {
    /// Makes a row of the batch in hand the latest.
    #[inline]
    pub fn note(&mut self, index: usize) {
        self.index = Some(index as u32);
    }

    /// Puts out the row, with the `added` fields assigned.
    pub fn emit(&self, added: &[(Name, Value)], activation: &mut Activation<'_>) {
        match (self.index, self.earlier.as_ref().map(|place| place.borrow()).as_deref()) {
            (Some(index), _) => activation.emit_from(&activation.inputs()[0], index as usize, added),
            (None, Some(Place::InBatch(batch, index))) => activation.emit_from(batch, *index as usize, added),
            (None, Some(Place::Copied(row))) => activation.emit_with(row, added),
            (None, None) => activation.emit_with(&Row::default(), added),
        }
    }
}

impl Recent {
    /// Sees to it that a row outlasts the batch in hand.
    #[inline]
    pub fn keep(&mut self, latest: &mut Latest, inputs: &[Batch]) {
        if let Some(index) = latest.index.take() {
            let (batch, places) = self.in_hand.get_or_insert_with(|| (Rc::new(inputs[0].clone()), Vec::new()));
            let place = Place::InBatch(batch.clone(), index);
            match &latest.earlier {
                Some(own) if Rc::strong_count(own) == 1 => drop(own.replace(place)),
                _ => latest.earlier = Some(Rc::new(RefCell::new(place))),
            }
            places.extend(latest.earlier.as_ref().map(Rc::downgrade));
        }
    }

    /// Finishes with the batch in hand, and lets an earlier one go.
    pub fn turn(&mut self) {
        let idle = self.in_hand.is_none();
        self.earlier.extend(self.in_hand.take());
        if (idle || self.earlier.len() > KEPT_BATCHES)
            && let Some((batch, places)) = self.earlier.pop_front()
        {
            let is_there = |place: &Place| matches!(place, Place::InBatch(own, _) if Rc::ptr_eq(own, &batch));
            for place in places.iter().filter_map(Weak::upgrade).filter(|place| is_there(&place.borrow())) {
                place.replace_with(|place| Place::Copied(place.row()));
            }
        }
    }
}

impl Serialize for Latest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.earlier.as_ref().map(|place| place.borrow().row()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Latest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let earlier = Option::deserialize(deserializer)?.map(|row| Rc::new(RefCell::new(Place::Copied(row))));
        Ok(Latest { index: None, earlier })
    }
}
