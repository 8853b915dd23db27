use lab::Lab;

#[test]
fn an_announced_server_is_found_with_a_target_that_works() {
    let lab = Lab::new("clients = 3");
    let goodput = lab::goodput!();
    let announced = goodput.on(&lab.clients[1]).serve("--announce --web");
    let _unannounced = goodput.on(&lab.clients[2]).serve("");
    let client = goodput.on(&lab.client);
    let found = lab::wait_for("the server to be found", || {
        Some(client.run("discover --json").success().json()).filter(|found| found[0].is_object())
    });
    let address = lab.clients[1].ipv4();
    assert_eq!(found.as_array().unwrap().len(), 1);
    assert_eq!(found[0]["target"], format!("iperf3://{address}:{}", announced.port));
    assert_eq!(found[0]["web"], format!("http://{address}:8080/"));
    client.run(format!("test {} --bytes 1K", found[0]["targets"][1].as_str().unwrap())).success();
    assert!(
        goodput
            .on(&lab.server)
            .run("discover --time 300ms")
            .success()
            .stderr
            .contains("serve --announce")
    );
}
