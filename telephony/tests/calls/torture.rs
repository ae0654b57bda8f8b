//! A message of each kind in RFC 4475, written for this server. Each is a plain request with pieces replaced.

use antiphon_phone::{PCMU, Phone, header, status};

use crate::agent::{Server, hear_tone};

/// The RFC's name for the kind, the method, the replacements, and the first response: 100 if the call is taken, and 0
/// if there is none. A replacement that begins with `+` adds header lines, and `URI` stands for the request URI.
type Case = (&'static str, &'static str, &'static [(&'static str, &'static str)], u16);

const FROM: &str = "\"Ann\" <sip:+15550100@127.0.0.1>;tag=ann";
const LONG: &str = "LONG";

/// §3.1.1.
#[rustfmt::skip]
const VALID: &[Case] = &[
    (
        "wsinv",
        "INVITE",
        &[
            ("Via: SIP/2.0/", "vIA  :  SIP  /  2.0\r\n  /\r\n\t"),
            (";branch=", " ;  branch =\r\n "),
            ("From:", "f\t :"),
            (FROM, "\"Ann \\\\\\\" <b>\"   <sip:ann@a.test>\r\n  ;\r\n  tag  =  7q"),
            ("CSeq: ", "cseq:  000"),
            ("Contact: <", "m : \"\\\"A\\\"\"  <"),
            ("+", "Subject:\r\nOdd-One:  ;;,,;,;\r\n more"),
            ("+", "v: SIP / 2.0 / TCP b.test ; branch = z9hG4bK2 ,\r\n SIP/2.0/UDP c.test"),
        ],
        100,
    ),
    ("intmeth", "~!odd-Method*_+`.%'", &[
        ("URI", "sip:1_a.(b~!)&c'$/d?,/;;*:&p=1,(w~x)@a.test"),
        ("To: ", "To: \"\\\x07\\\0\\\x7F\" "),
        ("+", "X-!.%*+_`'~: \u{feff}大停電"),
    ], 501),
    ("intmeth's headers", "OPTIONS", &[
        ("To: ", "To: \"\\\x07\\\0\\\x7F\" "),
        (";tag=ann", ";p''~+*_!.-%=\"работа\";tag=_t~1'+`*%!-."),
    ], 200),
    ("esc01", "INVITE", &[
        ("URI", "sip:sips%3Aann%40a.test@b.test"),
        ("<sip:ann@", "<sip:%61n%6E@"),
        ("+15550100", "I%20am"),
    ], 100),
    ("escnull", "REGISTER", &[("<sip:ann@", "<sip:%00@"), ("+15550100", "a-%00-b")], 405),
    ("escnull in a call", "INVITE", &[("URI", "sip:%00%0D%0A@a.test"), ("<sip:ann@", "<sip:%00%00@")], 100),
    ("esc02", "IN%56IT%45", &[("+", "C%6Fntact: <sip:b@b.test>")], 501),
    ("lwsdisp", "OPTIONS", &[("\"Ann\" <", "Ann<")], 200),
    ("longreq", "INVITE", &[
        ("\"Ann\"", LONG),
        ("tag=ann", "tag=LONG"),
        ("Call-ID: ", "Call-ID: LONG"),
        ("+", "X-LONG: LONG;LONG=LONG"),
    ], 100),
    ("dblreq", "OPTIONS", &[("\r\n\r\n", "\r\n\r\nINVITE sip:a@a.test SIP/2.0\r\nCSeq: 9 INVITE\r\n\r\n")], 200),
    ("semiuri", "OPTIONS", &[("URI", "sip:ann;x=b%40b.test@a.test")], 200),
    ("transports", "OPTIONS", &[
        ("+", "Via: SIP/2.0/SCTP a.test;branch=z9hG4bKa\r\nVia: SIP/2.0/PIGEON b.test;branch=z9hG4bKb"),
    ], 200),
    ("mpart01", "MESSAGE", &[
        ("application/sdp", "multipart/mixed;boundary=b"),
        (": 0\r\n\r\n", ": 17\r\n\r\n--b\r\n\r\n\0\x01\x02\r\n--b--"),
    ], 405),
    ("unreason", "OPTIONS", &[("OPTIONS URI SIP/2.0", "SIP/2.0 200 = 10 * 20, двести")], 0),
    ("noreason", "OPTIONS", &[("OPTIONS URI SIP/2.0", "SIP/2.0 100 ")], 0),
];

/// §3.1.2. Where the RFC lets a liberal reader accept the message, we do.
#[rustfmt::skip]
const INVALID: &[Case] = &[
    ("badinv01", "INVITE", &[
        (";branch=z9hG4bK", ";;,;,,;branch=z9hG4bK"),
        (">\r\nContent-T", ">;;;;\r\nContent-T"),
    ], 100),
    ("clerr", "INVITE", &[("Content-Length: ", "Content-Length: 9")], 400),
    ("ncl", "INVITE", &[("Content-Length: ", "Content-Length: -")], 400),
    ("scalar02", "REGISTER", &[("CSeq: ", "CSeq: 98765432109876543210"), ("Forwards: 70", "Forwards: 999")], 400),
    ("scalarlg", "OPTIONS", &[("OPTIONS URI SIP/2.0", "SIP/2.0 503 No"), ("CSeq: ", "CSeq: 98765432109876543210")], 0),
    ("quotbal", "INVITE", &[("To: ", "To: \"Dr. Lee ")], 400),
    ("ltgtruri", "INVITE", &[("URI", "<sip:a@a.test>")], 100),
    ("lwsruri", "INVITE", &[("URI", "sip:a@a.test; lr")], 400),
    ("lwsstart", "INVITE", &[("URI", " sip:a@a.test ")], 400),
    ("trws", "OPTIONS", &[(" SIP/2.0\r\n", " SIP/2.0  \r\n")], 200),
    ("escruri", "INVITE", &[("URI", "sip:a@a.test?Route=%3Csip:b.test%3E")], 100),
    ("baddate", "INVITE", &[("+", "Date: Mon, 05 Jan 2026 08:10:00 PST")], 100),
    ("regbadct", "REGISTER", &[("Contact: <sip:ann@", "Contact: sip:ann@a.test?Route=%3Csip:b.test%3E\r\nX-C: <")], 405),
    ("badaspec", "OPTIONS", &[("<sip:+15550100@127.0.0.1>", "< sip:ann@a.test >")], 200),
    ("baddn", "OPTIONS", &[("\"Ann\"", "Lee, Ann")], 200),
    ("badvers", "OPTIONS", &[(" SIP/2.0\r\n", " SIP/8.0\r\n")], 505),
    ("mismatch01", "OPTIONS", &[(" OPTIONS\r\n", " INVITE\r\n")], 400),
    ("mismatch02", "DANCE", &[(" DANCE\r\n", " INVITE\r\n")], 501),
    ("bigcode", "OPTIONS", &[("OPTIONS URI SIP/2.0", "SIP/2.0 4294967496 Fine")], 0),
];

/// §3.2 to §3.4.
#[rustfmt::skip]
const MEANING: &[Case] = &[
    ("badbranch", "OPTIONS", &[("branch=z9hG4bK", "branch=z9hG4bK;x=")], 200),
    ("insuf", "INVITE", &[("From:", "X-From:"), ("To:", "X-To:"), ("Call-ID:", "X-ID:")], 400),
    ("unkscm", "OPTIONS", &[("URI", "nosuchscheme:opaque")], 416),
    ("novelsc", "OPTIONS", &[("URI", "soap.beep://127.0.0.1:3002")], 416),
    ("unksm2", "REGISTER", &[("<sip:+15550100@127.0.0.1>", "<isbn:123456789>"), ("<sip:ann@", "<name:ann")], 405),
    ("bext01", "OPTIONS", &[("+", "Require: timer, telepathy\r\nProxy-Require: luck")], 420),
    ("invut", "INVITE", &[("application/sdp", "application/unheard-of")], 415),
    ("regaut01", "REGISTER", &[("+", "Authorization: Handshake grip=firm")], 405),
    ("multi01", "INVITE", &[("+", "CSeq: 77 INVITE\r\nCall-ID: other\r\nTo: <sip:b@b.test>")], 400),
    ("mcl01", "OPTIONS", &[("+", "Content-Length: 4")], 400),
    ("bcast", "OPTIONS", &[
        ("OPTIONS URI SIP/2.0", "SIP/2.0 200 OK"),
        ("+", "Via: SIP/2.0/UDP 127.255.255.255;branch=z9hG4bKb"),
    ], 0),
    ("zeromf", "OPTIONS", &[("Forwards: 70", "Forwards: 0")], 200),
    ("cparam01", "REGISTER", &[("Contact: <sip:ann@", "Contact: sip:ann@a.test;odd\r\nX-C: <")], 405),
    ("cparam02", "REGISTER", &[(">\r\nContent-T", ";odd>\r\nContent-T")], 405),
    ("regescrt", "REGISTER", &[(">\r\nContent-T", "?Route=%3Csip:b.test%3E>\r\nContent-T")], 405),
    ("sdp01", "INVITE", &[("+", "Accept: text/unheard-of")], 406),
    ("inv2543", "INVITE", &[
        (";tag=ann", ""),
        (";branch=z9hG4bK", ";x="),
        ("Contact:", "X-C:"),
        ("Max-Forwards: 70\r\n", ""),
        ("Content-Length:", "X-L:"),
    ], 100),
];

fn write(phone: &mut Phone, (name, method, changes, _): &Case) -> String {
    let plain = phone.compose(method, &if *method == "INVITE" { phone.sdp(PCMU) } else { String::new() });
    let uri = plain.split(' ').nth(1).unwrap().to_owned();
    let changed = changes.iter().fold(plain.replacen(&uri, "URI", 1), |message, &(from, to)| {
        let (from, to) =
            if from == "+" { ("Content-Type", format!("{to}\r\nContent-Type")) } else { (from, to.into()) };
        assert!(message.contains(from), "{name}: {from}");
        message.replacen(from, &to, 1)
    });
    changed.replacen(" URI ", &format!(" {uri} "), 1).replace(LONG, &"long".repeat(250))
}

#[tokio::test]
async fn each_kind_gets_its_answer_and_a_live_call_goes_on() {
    let mut server = Server::start().await;
    let (mut live, mut line) = server.call().await;
    let mut wrong = Vec::new();
    for case @ (name, _, _, expected) in [VALID, INVALID, MEANING].into_iter().flatten() {
        let mut phone = server.phone().await;
        let message = write(&mut phone, case);
        phone.send(message).await;
        // Its answer shows that the message before it has been dealt with.
        phone.cseq = 500;
        phone.request("OPTIONS", "").await;
        let mut first = phone.receive().await;
        if header(&first, "CSeq") == "501 OPTIONS" && *expected == 100 {
            first = phone.receive().await;
        }
        let given = status(&first).filter(|_| header(&first, "CSeq") != "501 OPTIONS").unwrap_or(0);
        if given != *expected {
            wrong.push(format!("{name}: {given}"));
        }
        if given == 100 {
            let _line = server.accept().await.answer().await.unwrap_or_else(|error| panic!("{name}: {error}"));
            while !phone.receive().await.contains("m=audio") {}
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
    live.speak_tone(0).await;
    hear_tone(&mut line).await;
}

#[tokio::test]
async fn over_tcp_each_kind_is_survived() {
    let mut server = Server::start().await;
    for case in [VALID, INVALID, MEANING].into_iter().flatten() {
        let mut phone = Phone::tcp(server.listener.local_addr()).await;
        let message = write(&mut phone, case);
        phone.send(message).await;
    }
    let mut phone = Phone::tcp(server.listener.local_addr()).await;
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    while server.accept().await.call_id != phone.call_id {}
}
