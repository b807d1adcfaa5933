//! The [`Host`] that stages see in Envoy.

use crate::abi::Abi;
use crate::claims::decode_claims;
use proxy_wasm::types::MapType;
use std::cell::{OnceCell, RefCell};
use std::marker::PhantomData;
use std::rc::Rc;
use toolgate_protocol::{Headers, RandomSource};
use toolgate_stage::{Claims, Host, Property};

/// The host of one request. It caches the values that are costly to read.
pub struct EnvoyHost<A> {
    request_headers: OnceCell<Headers>,
    /// The claims that were read last, with their key. Two stages of a module read the same ones.
    claims: RefCell<Option<(String, Rc<Claims>)>>,
    abi: PhantomData<A>,
}

impl<A: Abi> EnvoyHost<A> {
    pub fn new() -> Self {
        EnvoyHost { request_headers: OnceCell::new(), claims: RefCell::new(None), abi: PhantomData }
    }
}

impl<A: Abi> RandomSource for EnvoyHost<A> {
    fn fill_random(&self, bytes: &mut [u8]) {
        A::fill_random(bytes);
    }
}

impl<A: Abi> Host for EnvoyHost<A> {
    fn now_ms(&self) -> u64 {
        A::now_ms()
    }

    fn request_headers(&self) -> &Headers {
        self.request_headers.get_or_init(|| A::get_headers(MapType::HttpRequestHeaders))
    }

    fn get_property(&self, property: Property) -> Option<String> {
        let path = match property {
            Property::RouteName => "xds\0route_name",
            Property::RouteProfile => "xds\0route_metadata\0filter_metadata\0toolgate\0profile",
            Property::ResponseDetails => "response\0code_details",
            Property::Peer => {
                // Envoy 1.36 lacks this attribute, so its listener must verify client certificates.
                let validity = A::get_property("connection\0peer_certificate_valid");
                if validity.is_some_and(|is_valid| is_valid == [0]) {
                    return None;
                }
                "connection\0uri_san_peer_certificate"
            }
        };
        String::from_utf8(A::get_property(path)?).ok().filter(|text| !text.is_empty())
    }

    fn get_claims(&self, key: &str) -> Option<Rc<Claims>> {
        let mut cached = self.claims.borrow_mut();
        if let Some((cached_key, claims)) = &*cached
            && cached_key == key
        {
            return Some(claims.clone());
        }
        let claims = Rc::new(decode_claims(&A::get_property("metadata")?, key)?);
        *cached = Some((key.into(), claims.clone()));
        Some(claims)
    }

    fn get_shared_data(&self, key: &str) -> Option<(Vec<u8>, u32)> {
        A::get_shared_data(key)
    }

    fn set_shared_data(&self, key: &str, value: &[u8], version: Option<u32>) -> bool {
        A::set_shared_data(key, value, version)
    }
}
