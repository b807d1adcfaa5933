//! A hash index over a list that is the same for every row, such as the caller's groups.
//!
//! A lookup returns a superset of the elements that can affect the result, and the expression
//! still tests each of them. So a hash collision costs time, but never changes a result.

use super::comparison::{ValueClass, search_elements};
use super::metering::charge_value;
use cel::common::traits::Container;
use cel::common::types::{CelDouble, CelInt, CelList, CelString, CelUInt, DYN_TYPE, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{Env, ExecutionError};
use std::any::Any;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use toolgate_budget::consume_fuel;

/// `@get_candidates(index, probe)` returns the elements whose key may match `probe`.
pub const GET_CANDIDATES: &str = "@get_candidates";
/// `@get_fallback(index)` returns the elements to test if the probe cannot be evaluated.
pub const GET_FALLBACK: &str = "@get_fallback";

static INDEX_TYPE: Type = Type::new_unspecified_type("index");

/// How the key of an element is compared with the probe, which is a value from the row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyRelation {
    /// `key == probe`
    Equal,
    /// `key in probe`
    ElementOf,
    /// `probe.startsWith(key)`
    PrefixOf,
    /// `probe.endsWith(key)`
    SuffixOf,
}

/// An element of the indexed list, with its key, or `None` if evaluating the key failed.
pub struct KeyedElement {
    pub element: Box<dyn Val>,
    pub key: Option<Box<dyn Val>>,
}

#[derive(Clone, Debug)]
pub struct ListIndex(Arc<IndexData>);

#[derive(Debug)]
struct IndexData {
    relation: KeyRelation,
    elements: Vec<Box<dyn Val>>,
    hasher: RandomState,
    /// The hash of each key with the position of its element, sorted.
    hashes: Vec<(u64, usize)>,
    /// The positions of the elements whose key is not hashed. They are in every lookup.
    unhashed_positions: Vec<usize>,
    /// The lengths in bytes of the string keys.
    key_lengths: BTreeSet<usize>,
    /// The positions to test if the comparison has the same outcome for every hashed key.
    fallback_positions: Vec<usize>,
}

pub fn declare_functions(env: &mut Env) {
    // A declaration fails only for a name that is already declared.
    let _ = env.add_overload(GET_CANDIDATES, GET_CANDIDATES, vec![DYN_TYPE, DYN_TYPE], look_up);
    let _ = env.add_overload(GET_FALLBACK, GET_FALLBACK, vec![DYN_TYPE], look_up);
}

fn look_up<'b, 'v>(operands: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let Some(ListIndex(index)) = operands.first().and_then(|it| it.downcast_ref()) else {
        return Err(ExecutionError::function_error(GET_CANDIDATES, "the operand is not an index"));
    };
    let positions = match operands.get(1) {
        Some(probe) => index.find_positions(probe.as_ref()),
        None => index.fallback_positions.clone(),
    };
    let mut candidates: Vec<Box<dyn Val + 'v>> = Vec::with_capacity(positions.len());
    for element in index.get_elements(&positions) {
        if !charge_value(element) {
            return Err(ExecutionError::Interrupted);
        }
        candidates.push(element.clone_as_boxed());
    }
    Ok(CowVal::owned(CelList::from(candidates)))
}

impl ListIndex {
    /// `is_key_sufficient` says that the predicate reads an element only through its key. One
    /// element then represents all those for which the comparison fails in the same way.
    pub fn new(
        keyed_elements: Vec<KeyedElement>,
        relation: KeyRelation,
        is_key_sufficient: bool,
    ) -> ListIndex {
        let mut index = IndexData {
            relation,
            elements: Vec::with_capacity(keyed_elements.len()),
            hasher: RandomState::new(),
            hashes: Vec::with_capacity(keyed_elements.len()),
            unhashed_positions: Vec::new(),
            key_lengths: BTreeSet::new(),
            fallback_positions: Vec::new(),
        };
        for (position, KeyedElement { element, key }) in keyed_elements.into_iter().enumerate() {
            index.elements.push(element);
            let hash = key.and_then(|key| index.add_key(key.as_ref()));
            if hash.is_none() || index.hashes.is_empty() || !is_key_sufficient {
                index.fallback_positions.push(position);
            }
            match hash {
                Some(hash) => index.hashes.push((hash, position)),
                None => index.unhashed_positions.push(position),
            }
        }
        index.hashes.sort_unstable();
        ListIndex(Arc::new(index))
    }
}

impl IndexData {
    /// Returns the hash of `key`, or `None` if its type is not indexed.
    fn add_key(&mut self, key: &dyn Val) -> Option<u64> {
        if matches!(self.relation, KeyRelation::PrefixOf | KeyRelation::SuffixOf) {
            self.key_lengths.insert(key.downcast_ref::<CelString>()?.len());
        }
        self.hash_value(key)
    }

    /// Hashes a string or a number. Equal numbers of different types get the same hash.
    fn hash_value(&self, value: &dyn Val) -> Option<u64> {
        if let Some(text) = value.downcast_ref::<CelString>() {
            return Some(self.hasher.hash_one(text.inner()));
        }
        let number = if let Some(number) = value.downcast_ref::<CelInt>() {
            *number.inner() as f64
        } else if let Some(number) = value.downcast_ref::<CelUInt>() {
            *number.inner() as f64
        } else {
            *value.downcast_ref::<CelDouble>()?.inner()
        };
        // Adding zero turns -0.0 into 0.0.
        Some(self.hasher.hash_one((number + 0.0).to_bits()))
    }

    fn get_elements(&self, positions: &[usize]) -> impl Iterator<Item = &(dyn Val + 'static)> {
        positions.iter().filter_map(|position| self.elements.get(*position)).map(AsRef::as_ref)
    }

    /// Returns, in list order, the positions of the elements whose key may match `probe`.
    fn find_positions(&self, probe: &dyn Val) -> Vec<usize> {
        let Some(probe_hashes) = self.hash_probe(probe) else {
            let is_unindexed_container = self.relation == KeyRelation::ElementOf
                && ValueClass::from_value(probe) == ValueClass::Container;
            if is_unindexed_container {
                return (0..self.elements.len()).collect();
            }
            return self.fallback_positions.clone();
        };
        let mut positions = self.unhashed_positions.clone();
        for probe_hash in probe_hashes {
            let start = self.hashes.partition_point(|(hash, _)| *hash < probe_hash);
            let entries = self.hashes.get(start..).unwrap_or_default().iter();
            let bucket = entries.take_while(|(hash, _)| *hash == probe_hash);
            positions.extend(bucket.map(|(_, position)| position));
        }
        positions.sort_unstable();
        positions
    }

    /// Returns the distinct hashes that a matching key may have, or `None` if `probe` has a type
    /// that cannot be looked up.
    fn hash_probe(&self, probe: &dyn Val) -> Option<Vec<u64>> {
        let mut hashes = Vec::new();
        match self.relation {
            KeyRelation::Equal => hashes.push(self.hash_value(probe)?),
            KeyRelation::ElementOf => {
                for item in probe.downcast_ref::<CelList>()?.inner() {
                    if ValueClass::from_value(item.as_ref()) == ValueClass::Container {
                        return None;
                    }
                    hashes.extend(self.hash_value(item.as_ref()));
                }
            }
            KeyRelation::PrefixOf | KeyRelation::SuffixOf => {
                let text = probe.downcast_ref::<CelString>()?.inner();
                for &length in self.key_lengths.range(..=text.len()) {
                    let start = if self.relation == KeyRelation::PrefixOf {
                        0
                    } else {
                        text.len() - length
                    };
                    consume_fuel(length as u64 / 64);
                    hashes
                        .extend(text.get(start..start + length).map(|it| self.hasher.hash_one(it)));
                }
            }
        }
        // The caller's next charge notices exhausted fuel.
        consume_fuel(hashes.len() as u64);
        hashes.sort_unstable();
        hashes.dedup();
        Some(hashes)
    }
}

/// `value in index`, for an index whose keys are its elements.
impl Container for ListIndex {
    fn contains(&self, value: &dyn Val) -> Result<bool, ExecutionError> {
        let index = &self.0;
        let positions = index.find_positions(value);
        if !index.get_elements(&positions).all(charge_value) {
            return Err(ExecutionError::Interrupted);
        }
        search_elements(value, index.get_elements(&positions))
    }
}

impl Val for ListIndex {
    fn get_type(&self) -> &Type {
        &INDEX_TYPE
    }

    fn cel_type() -> &'static Type {
        &INDEX_TYPE
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for ListIndex {}
