//! Checks that a session id decrypts to the original session, and that no modified id does. The input
//! is a position byte, an XOR mask byte, and then one line each for the profile, the principal, the
//! capabilities and every backend.

use toolgate_protocol::{BackendSession, Keys, Revision, Session};
use toolgate_stage::InMemoryHost;

thread_local! {
    /// The key lists before, during and after a rotation.
    static KEYS: [Keys; 3] = {
        let [old, new] = ["a", "b"].map(|letter| letter.repeat(32));
        [&old, &format!("{new},{old}"), &new].map(|keys| Keys::parse(Some(keys), true).unwrap())
    };
}

pub fn check_input(input: &[u8]) {
    let [position, xor_mask, bytes @ ..] = input else { return };
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.split('\n');
    let [profile, principal, capabilities] = [(); 3].map(|()| lines.next().unwrap_or_default());
    let [keys, overlapping_keys, new_keys] = KEYS.with(Clone::clone);
    let host = &InMemoryHost::default();
    let mut session = Session::new(principal, capabilities.into(), 1000, host);
    session.backends.extend(lines.map(|id| BackendSession {
        backend: u64::MAX >> (position % 64),
        revision: Revision::June2025,
        id: Some(id.to_owned()).filter(|id| !id.is_empty()),
        affinity: u32::MAX >> (xor_mask % 32),
    }));
    let id = session.seal(profile, &keys, host);
    let open_session = |id: &str| Session::open(id, profile, &keys, host.clock_ms.get());

    let opened = Session::open(&id, profile, &overlapping_keys, 0).unwrap();
    assert_eq!(format!("{opened:?}"), format!("{session:?}"));
    assert_eq!(opened.belongs_to(profile), principal == profile);
    assert_eq!(Session::open(&id, principal, &keys, 0).is_some(), principal == profile);
    assert!(Session::open(&id, profile, &new_keys, 0).is_none());

    // The offset is from either end, to cover the unused bits of the last base64 character.
    let offset = usize::from(position / 2) % id.len();
    let index = if position % 2 == 0 { offset } else { id.len() - 1 - offset };
    let mut altered = id.clone().into_bytes();
    altered[index] ^= xor_mask;
    let (head, tail) = id.split_at(index);
    let inserted = [head, capabilities, tail].concat();
    let appended = [&id, capabilities].concat();
    for other in [&String::from_utf8_lossy(&altered), head, &inserted, &appended, &text] {
        assert_eq!(open_session(other).is_some(), other == id, "{other}");
    }
    assert!(keys.open::<Session>(&[], bytes).is_none());

    host.clock_ms.set(session.expires_at);
    assert!(open_session(&id).is_none());
}
