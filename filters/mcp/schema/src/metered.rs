//! Wraps the engine's view of a JSON document so that every access consumes fuel.
//!
//! Once the fuel is exhausted, every value reads as null and every container as empty, so the engine
//! returns promptly for any schema.

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, JsonText, JsonTextNode, Node, NodeIdentity, Object};
use jsonschema_value::LazyInstance;
use serde_json::{Number, Value};
use std::borrow::Cow;
use toolgate_budget::consume_fuel;

/// The engine stores each node identity that it requests, so this cost bounds its memory.
const IDENTITY_STEPS: u64 = 12;
/// The engine allocates an error for each violation, so this cost bounds its memory.
const VIOLATION_STEPS: u64 = 4096;

type TextObject<'a> = <JsonTextNode<'a> as Node<'a, JsonText>>::Object;
type TextArray<'a> = <JsonTextNode<'a> as Node<'a, JsonText>>::Array;
type TextMembers<'a> = <TextObject<'a> as Object<'a, JsonText>>::MembersIter;
type TextElements<'a> = <TextArray<'a> as Array<'a, JsonText>>::ElementsIter;

/// The JSON representation that the engine is instantiated with: `JsonText`, with metering.
pub(crate) struct MeteredText;

/// A node or an object of `JsonText` whose accessors consume fuel.
#[derive(Clone, Copy)]
pub(crate) struct Metered<T>(pub T);

pub(crate) struct MeteredArray<'a> {
    array: TextArray<'a>,
    /// The same array as a node, which knows its length in bytes.
    node: JsonTextNode<'a>,
}

pub(crate) struct MeteredMembers<'a>(TextMembers<'a>);
pub(crate) struct MeteredElements<'a>(TextElements<'a>);

fn get_text_length(node: &JsonTextNode) -> u64 {
    match node.lazy_value() {
        LazyInstance::Deferred { bytes, .. } => bytes.len() as u64,
        LazyInstance::Ready(_) => 0,
    }
}

impl<'a> Metered<JsonTextNode<'a>> {
    /// Charges for one access, and returns the node unless the fuel is exhausted.
    #[inline]
    fn charge_node_access(&self) -> Option<&JsonTextNode<'a>> {
        consume_fuel(1).then_some(&self.0)
    }

    /// Charges for reading the node's entire text. Returns `None` if its type is not `expected`, or
    /// if the fuel is exhausted.
    fn charge_text_scan(&self, expected: JsonType) -> Option<&JsonTextNode<'a>> {
        self.charge_node_access()
            .filter(|node| node.json_type() == expected && consume_fuel(get_text_length(node) / 16))
    }
}

impl Json for MeteredText {
    type Node<'a> = Metered<JsonTextNode<'a>>;
    type PreparedKey = String;
    type StringBuffer = <JsonText as Json>::StringBuffer;

    const KEYS_PER_LOOKUP: usize = JsonText::KEYS_PER_LOOKUP;
    const MEMBERS_PER_PROPERTY: usize = JsonText::MEMBERS_PER_PROPERTY;
    const ACYCLIC: bool = JsonText::ACYCLIC;

    fn prepare_key(key: &str) -> String {
        JsonText::prepare_key(key)
    }

    fn with_string_node<T>(
        buffer: &mut Self::StringBuffer,
        string: &str,
        callback: impl FnOnce(Self::Node<'_>) -> T,
    ) -> T {
        JsonText::with_string_node(buffer, string, |node| callback(Metered(node)))
    }
}

impl<'a> Node<'a, MeteredText> for Metered<JsonTextNode<'a>> {
    type Object = Metered<TextObject<'a>>;
    type Array = MeteredArray<'a>;
    type Number = Number;

    fn as_object(&self) -> Option<Self::Object> {
        self.charge_node_access()?.as_object().map(Metered)
    }

    fn as_array(&self) -> Option<MeteredArray<'a>> {
        Some(MeteredArray { array: self.charge_node_access()?.as_array()?, node: self.0 })
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.charge_text_scan(JsonType::String)?.as_string()
    }

    fn as_number(&self) -> Option<Number> {
        self.charge_text_scan(JsonType::Number)?.as_number()
    }

    fn as_boolean(&self) -> Option<bool> {
        self.charge_node_access()?.as_boolean()
    }

    fn is_null(&self) -> bool {
        self.json_type() == JsonType::Null
    }

    fn is_number(&self) -> bool {
        self.json_type() == JsonType::Number
    }

    fn json_type(&self) -> JsonType {
        self.charge_node_access().map_or(JsonType::Null, Node::json_type)
    }

    fn string_length(&self) -> Option<u64> {
        self.charge_text_scan(JsonType::String)?.string_length()
    }

    fn equals_value(&self, expected: &Value) -> bool {
        self.charge_text_scan(JsonType::from(expected))
            .is_some_and(|node| node.equals_value(expected))
    }

    fn to_value(&self) -> Cow<'a, Value> {
        if consume_fuel(get_text_length(&self.0) * 4) {
            self.0.to_value()
        } else {
            Cow::Owned(Value::Null)
        }
    }

    /// The engine calls this only to build a violation. Messages never show the value, so it is null.
    fn lazy_value(&self) -> LazyInstance<'a> {
        consume_fuel(VIOLATION_STEPS);
        LazyInstance::Ready(Cow::Owned(Value::Null))
    }

    fn identity(&self) -> Option<NodeIdentity> {
        consume_fuel(IDENTITY_STEPS);
        self.0.identity()
    }
}

impl<'a> Object<'a, MeteredText> for Metered<TextObject<'a>> {
    type Node = Metered<JsonTextNode<'a>>;
    type MemberName = Cow<'a, str>;
    type MembersIter = MeteredMembers<'a>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        if !consume_fuel(1 + self.0.len() as u64 / 4) {
            return None;
        }
        self.0.get(key).map(Metered)
    }

    fn members(&self) -> MeteredMembers<'a> {
        MeteredMembers(self.0.members())
    }
}

impl<'a> Iterator for MeteredMembers<'a> {
    type Item = (Cow<'a, str>, Metered<JsonTextNode<'a>>);

    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = self.0.next()?;
        consume_fuel(1 + key.len() as u64 / 16).then_some((key, Metered(value)))
    }
}

impl<'a> Array<'a, MeteredText> for MeteredArray<'a> {
    type Node = Metered<JsonTextNode<'a>>;
    type ElementsIter = MeteredElements<'a>;

    fn len(&self) -> usize {
        self.array.len()
    }

    fn elements(&self) -> MeteredElements<'a> {
        MeteredElements(self.array.elements())
    }

    fn is_unique(&self) -> bool {
        consume_fuel(get_text_length(&self.node) * 2) && self.array.is_unique()
    }
}

impl<'a> Iterator for MeteredElements<'a> {
    type Item = Metered<JsonTextNode<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let element = self.0.next()?;
        consume_fuel(1).then_some(Metered(element))
    }
}
