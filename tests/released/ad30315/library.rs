//! Uses every item that the `goodput` crate exported, with its exact signature and traits.

use goodput::{InvalidTest, Test, TestResult};
use std::{
    error::Error,
    fmt::Debug,
    ops::ControlFlow,
    panic::{RefUnwindSafe, UnwindSafe},
    process::ExitCode,
};

const fn plain_value<T: Debug + Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
const fn error<T: Error + 'static>() {}

const _: [(); 4] = [
    plain_value::<Test>(),
    plain_value::<TestResult>(),
    plain_value::<InvalidTest>(),
    error::<InvalidTest>(),
];
const _: fn() -> ExitCode = goodput::run_command_line;
const _: fn(&str) -> Result<Test, InvalidTest> = Test::new;
const _: fn(Test, &str, &str) -> Result<Test, InvalidTest> = Test::set;
const _: fn(Test, &str) -> Result<Test, InvalidTest> = Test::switch;
const _: fn(&Test) -> Result<TestResult, InvalidTest> = Test::run;
const _: fn(&TestResult) -> Option<&str> = TestResult::error;
const _: fn(&TestResult) -> Option<f64> = TestResult::up_bits_per_second;
const _: fn(&TestResult) -> Option<f64> = TestResult::down_bits_per_second;
const _: fn(&TestResult) -> String = TestResult::to_json;

#[test]
fn a_program_written_for_the_library_runs() -> Result<(), InvalidTest> {
    let server = lab::goodput!().serve("");
    let test = Test::new(&format!("127.0.0.1:{}", server.port))?.set("bytes", "64K")?;
    // The callback need not be `Send` or `'static`.
    let events = std::rc::Rc::new(std::cell::RefCell::new(Vec::new()));
    let result: TestResult = test.clone().switch("down")?.run_with(|line: &str| {
        events.borrow_mut().push(line.to_owned());
        ControlFlow::<()>::Continue(())
    })?;
    assert_eq!((result.error(), result.up_bits_per_second()), (None, None));
    assert!(result.down_bits_per_second() > Some(0.0));
    assert!(result.to_json().contains(r#""received_bytes":65536"#));
    assert!(events.borrow().last().unwrap().starts_with(r#"{"event":"finished""#));
    assert!(test.set("streams", "none").is_err());
    Ok(())
}
