#![no_main]

libfuzzer_sys::fuzz_target!(|input| toolgate_fuzz::TARGET(input));
