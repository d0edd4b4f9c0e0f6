#![allow(non_snake_case)]
use calc::{add, double};

#[test]
fn Double() { assert_eq!(double(2), 4); }

#[test]
fn Add() { assert_eq!(add(1, 2), 3, "the sum is wrong"); }

#[test]
#[ignore]
fn Later() {}
