//! The `OTEL_*` variables, and a collector that is missing or stuck.

use antiphon_tests::collector::Protocol;
use antiphon_tests::harness::Antiphon;
use tokio::net::{TcpListener, TcpSocket};

use crate::{Traced, answers, brisk_vendors, converse, list, scrape_when, text, total};

#[tokio::test]
async fn with_no_collector_calls_go_on_and_the_server_says_so_once() {
    for protocol in ["http/protobuf", "grpc"] {
        // Bound but not listening, so that it refuses and no other test can take the port.
        let closed = TcpSocket::new_v4().unwrap();
        closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let (vendors, address) = (brisk_vendors().await, closed.local_addr().unwrap());
        let antiphon = Antiphon::hosted(&vendors).envs([
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://user:secret@{address}")),
        ]);
        let server = antiphon.serve().await;
        let mut dropped = 0.0;
        for questions in [0, 1] {
            let record = converse(server.dial("hosted").await, questions).await;
            assert!(list(&record["turns"]).len() > questions);
            let scrape =
                scrape_when(&server, |scrape| total(scrape, "antiphon_spans_dropped_total", &[]) > dropped).await;
            dropped = total(&scrape, "antiphon_spans_dropped_total", &[]);
            assert_eq!(total(&scrape, "antiphon_spans_exported_total", &[]), 0.0);
        }
        let exit = server.stop().await;
        assert_eq!((exit.code, exit.stderr.lines().count()), (Some(0), 1), "{}", exit.stderr);
        assert!(exit.stderr.contains(&address.to_string()) && !exit.stderr.contains("secret"), "{}", exit.stderr);
    }
}

#[tokio::test]
async fn a_collector_that_never_answers_costs_spans_and_holds_up_neither_calls_nor_the_exit() {
    let (vendors, stuck) = (brisk_vendors().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let antiphon = Antiphon::hosted(&vendors).args(["--trace-frames"]).envs([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*format!("http://{}", stuck.local_addr().unwrap())),
        // No export gives up within the test, so whatever is dropped found the queue full.
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "600000"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "32"),
    ]);
    let server = antiphon.serve().await;
    let record = converse(server.dial("hosted").await, 1).await;
    assert_eq!(answers(&record).last().unwrap()["agent_text"], "We open at eight on weekdays.");
    assert!(total(&server.api.text("/metrics").await, "antiphon_spans_dropped_total", &[]) > 100.0);
    assert_eq!(server.stop().await.code, Some(0));
}

#[tokio::test]
async fn spans_that_are_still_queued_are_sent_when_the_server_stops() {
    for protocol in [Protocol::Http, Protocol::Grpc] {
        let traced = Traced::over(protocol).await;
        let server = traced.antiphon.env("OTEL_BSP_SCHEDULE_DELAY", "600000").serve().await;
        let record = converse(server.dial("hosted").await, 0).await;
        assert!(traced.collector.spans().0.is_empty());
        server.stop().await;
        assert_eq!(traced.collector.spans().one("call").attribute("call.id"), &record["id"]);
    }
}

#[tokio::test]
async fn tracing_can_be_turned_off() {
    for (name, value) in
        [("OTEL_SDK_DISABLED", "True"), ("OTEL_TRACES_EXPORTER", "none"), ("OTEL_TRACES_SAMPLER", "always_off")]
    {
        let traced = Traced::over(Protocol::Http).await;
        let server = traced.antiphon.env(name, value).serve().await;
        let record = converse(server.dial("hosted").await, 0).await;
        assert!(record["trace_id"].is_null() && record["turns"][0]["trace_id"].is_null(), "{record:#}");
        assert_eq!(server.stop().await.stderr, "");
        assert!(traced.collector.spans().0.is_empty(), "{name}");
    }
}

#[tokio::test]
async fn the_service_is_named_by_the_environment_and_a_local_collector_needs_no_certificates() {
    let traced = Traced::over(Protocol::Http).await;
    let no_roots = traced.antiphon.folder().to_owned();
    let antiphon = traced.antiphon.env("SSL_CERT_FILE", "/dev/null").env("SSL_CERT_DIR", no_roots);
    let named = [("OTEL_SERVICE_NAME", "front-desk"), ("OTEL_RESOURCE_ATTRIBUTES", "service.name=other,region=north")];
    let server = antiphon.envs(named).serve().await;
    let record = converse(server.dial("hosted").await, 0).await;
    let resource = traced.collector.call(text(&record["id"])).await.one("call").resource.clone();
    assert_eq!((text(&resource["service.name"]), text(&resource["region"])), ("front-desk", "north"));
}

#[tokio::test]
async fn a_wrong_variable_stops_the_server_with_one_line_that_names_it() {
    let traced = Traced::over(Protocol::Http).await;
    for (name, value) in [
        ("OTEL_TRACES_EXPORTER", "zipkin"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "thrift"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "127.0.0.1:4318"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://127.0.0.1:port"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "99999999999"),
    ] {
        let exit = traced.antiphon.clone().env(name, value).run("serve", "").await;
        assert!(exit.code.is_some_and(|code| code != 0), "{exit:?}");
        assert!(exit.stderr.lines().count() == 1 && exit.stderr.contains(name), "{exit:?}");
    }
}
