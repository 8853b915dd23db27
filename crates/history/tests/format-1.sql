-- A history of format 1: a UDP run with a label and a tag, a study of two runs, and a failed run.
PRAGMA application_id = 1734635636;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE records (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    json TEXT NOT NULL
);
INSERT INTO records VALUES(1,'{"schema":1,"id":"n41wxvgg0g2b","time":"2026-12-25T09:16:31.236822849Z","role":"client","source":"laptop","target":"iperf3://127.0.0.1:45801","plan":{"transport":"udp","direction":"down","time_seconds":0.2,"bytes":null,"blocks":null,"streams":1,"rate_bits_per_second":1000000,"burst":null,"length_bytes":1448,"window_bytes":null,"mss_bytes":null,"congestion":null,"no_delay":false,"fq_rate_bits_per_second":null,"tos":null,"flow_label":null,"dont_fragment":false,"ip_version":null,"bind":null,"device":null,"local_port":null,"data_port":null,"affinity":[],"server_affinity":null,"timeout_seconds":10.0,"omit_seconds":0.0,"interval_seconds":0.1,"copy":false,"payload":"random","exclusive":false,"ttl":null,"input":null,"output":null,"username":null,"server_key":null,"pkcs1_padding":false,"identity":null,"ssh_options":[],"ca_file":null,"trace":false,"min_rate_bits_per_second":null,"max_loss_percent":1.0},"label":"Büro","tags":{"band":"5GHz"},"error":null,"cut_short":false,"warnings":[{"code":"rate-not-reached","message":"down: the sender reached only 936 kbit/s of the 1.00 Mbit/s asked; its CPU or its own link is the limit"}],"checks":[{"name":"max-loss","direction":"down","limit":1.0,"measured":0.0,"passed":true}],"client":{"program":"goodput 0.1.0","address":"127.0.0.1:56912","cpu":{"total_percent":0.7096409850259041,"user_percent":0.7096409850259041,"system_percent":0.0,"cores":2},"link":{"interface":"lo","network":"127.0.0.0/8","gateway":null,"receive_drops":0,"send_drops":0}},"server":{"program":"goodput 0.1.0","address":"127.0.0.1:45801","cpu":{"total_percent":1.0627274370922126,"user_percent":0.0,"system_percent":1.0627274370922126,"cores":2},"link":{"interface":"lo","network":"127.0.0.0/8","gateway":null,"receive_drops":0,"send_drops":0}},"up":null,"down":{"bits_per_second":984640.0,"basis":"receiver","sent_bytes":24616,"received_bytes":24616,"seconds":0.2,"sender_seconds":0.210496118,"tcp":null,"udp":{"sent":17,"received":17,"lost":0,"dropped_by_sender":0,"lost_in_path":0,"dropped_by_receiver":0,"reordered":0,"duplicated":0,"jitter_seconds":7.873e-6,"batch_jitter_seconds":null,"receiver_overflowed":false,"datagram_bytes":1448},"streams":[{"id":1,"local_address":"127.0.0.1:42649","remote_address":"127.0.0.1:45801","bits_per_second":984640.0,"basis":"receiver","sent_bytes":24616,"received_bytes":24616,"seconds":0.2,"sender_seconds":0.210496118,"tcp":null,"udp":{"sent":17,"received":17,"lost":0,"dropped_by_sender":0,"lost_in_path":0,"dropped_by_receiver":0,"reordered":0,"duplicated":0,"jitter_seconds":7.873e-6,"batch_jitter_seconds":null,"receiver_overflowed":false,"datagram_bytes":1448}}],"intervals":[{"start":0.0,"end":0.101802373,"bytes":13032,"bits_per_second":1024101.8645017244,"basis":"receiver","tcp":null,"udp":{"datagrams":9,"lost":0,"reordered":0,"jitter_seconds":2.794e-6,"batch_jitter_seconds":null}},{"start":0.101802373,"end":0.2,"bytes":11584,"bits_per_second":943729.5261727658,"basis":"receiver","tcp":null,"udp":{"datagrams":8,"lost":0,"reordered":0,"jitter_seconds":7.873e-6,"batch_jitter_seconds":null}}],"latency":null,"sender":{"method":"copy","buffer_bytes":212992,"granted_window_bytes":null,"busiest_thread_percent":1},"receiver":{"method":"copy","buffer_bytes":8388608,"granted_window_bytes":null,"busiest_thread_percent":1},"pacing":{"asked_bits_per_second":1000000,"achieved_bits_per_second":935542.1937044938,"median_error_seconds":0.000548863,"p99_error_seconds":0.002965503},"startup":null,"far_disk":null},"route":null,"imported_from":null}');
INSERT INTO records VALUES(2,'{"schema":1,"id":"w9wf5d7j38mg","time":"2026-12-25T09:16:31.572902482Z","role":"client","source":"laptop","target":"iperf3://127.0.0.1:45801","plan":{"transport":"tcp","direction":"up","time_seconds":null,"bytes":1048576,"blocks":null,"streams":1,"rate_bits_per_second":null,"burst":null,"length_bytes":null,"window_bytes":null,"mss_bytes":null,"congestion":null,"no_delay":false,"fq_rate_bits_per_second":null,"tos":null,"flow_label":null,"dont_fragment":false,"ip_version":null,"bind":null,"device":null,"local_port":null,"data_port":null,"affinity":[],"server_affinity":null,"timeout_seconds":10.0,"omit_seconds":0.0,"interval_seconds":1.0,"copy":false,"payload":"random","exclusive":false,"ttl":null,"input":null,"output":null,"username":null,"server_key":null,"pkcs1_padding":false,"identity":null,"ssh_options":[],"ca_file":null,"trace":false,"min_rate_bits_per_second":null,"max_loss_percent":null},"label":null,"tags":{},"error":null,"cut_short":false,"warnings":[{"code":"too-short","message":"up: 48.6 ms is too short for TCP to leave slow start well behind, so the path may be faster; test for longer, or use --omit"}],"checks":[],"client":{"program":"goodput 0.1.0","address":"127.0.0.1:56922","cpu":{"total_percent":4.8376827791683,"user_percent":0.0,"system_percent":4.8376827791683,"cores":2},"link":{"interface":"lo","network":"127.0.0.0/8","gateway":null,"receive_drops":0,"send_drops":0}},"server":{"program":"goodput 0.1.0","address":"127.0.0.1:45801","cpu":{"total_percent":0.699622350028593,"user_percent":0.699622350028593,"system_percent":0.0,"cores":2},"link":{"interface":"lo","network":"127.0.0.0/8","gateway":null,"receive_drops":0,"send_drops":0}},"up":{"bits_per_second":172613460.07143104,"basis":"receiver","sent_bytes":1048576,"received_bytes":1048576,"seconds":0.048597647,"sender_seconds":0.048597647,"tcp":{"retransmits":0,"rtt_seconds":0.0008545,"min_rtt_seconds":8e-6,"max_rtt_seconds":0.005087,"base_rtt_seconds":5e-6,"congestion_window_bytes":785796,"receive_window_bytes":1798144,"receive_window_limited_seconds":0.0,"send_buffer_limited_seconds":0.0,"reorder_events":0,"mss_bytes":65483,"congestion":"bbr","slow_start":false},"udp":null,"streams":[{"id":1,"local_address":"127.0.0.1:56926","remote_address":"127.0.0.1:45801","bits_per_second":172613460.07143104,"basis":"receiver","sent_bytes":1048576,"received_bytes":1048576,"seconds":0.048597647,"sender_seconds":0.048597647,"tcp":{"retransmits":0,"rtt_seconds":0.0008545,"min_rtt_seconds":8e-6,"max_rtt_seconds":0.005087,"base_rtt_seconds":5e-6,"congestion_window_bytes":785796,"receive_window_bytes":1798144,"receive_window_limited_seconds":0.0,"send_buffer_limited_seconds":0.0,"reorder_events":0,"mss_bytes":65483,"congestion":"bbr","slow_start":false},"udp":null}],"intervals":[{"start":0.0,"end":0.048597647,"bytes":1048576,"bits_per_second":172613460.07143104,"basis":"receiver","tcp":{"retransmits":0,"rtt_seconds":0.005087,"rtt_variation_seconds":0.010158,"congestion_window_bytes":785796,"receive_window_bytes":1798144,"path_mtu":65535,"reorder_events":0},"udp":null}],"latency":null,"sender":{"method":"sendfile","buffer_bytes":3939840,"granted_window_bytes":null,"busiest_thread_percent":5},"receiver":{"method":"discard","buffer_bytes":1938788,"granted_window_bytes":null,"busiest_thread_percent":1},"pacing":null,"startup":null,"far_disk":null},"down":null,"route":null,"imported_from":null}');
INSERT INTO records VALUES(3,'{"schema":1,"id":"xpxe7bfg8fst","time":"2026-12-25T09:16:31.869797469Z","role":"client","source":"laptop","target":"iperf3://127.0.0.1:45801","plan":{"transport":"tcp","direction":"up","time_seconds":null,"bytes":1048576,"blocks":null,"streams":1,"rate_bits_per_second":null,"burst":null,"length_bytes":null,"window_bytes":null,"mss_bytes":null,"congestion":null,"no_delay":false,"fq_rate_bits_per_second":null,"tos":null,"flow_label":null,"dont_fragment":false,"ip_version":null,"bind":null,"device":null,"local_port":null,"data_port":null,"affinity":[],"server_affinity":null,"timeout_seconds":10.0,"omit_seconds":0.0,"interval_seconds":1.0,"copy":false,"payload":"random","exclusive":false,"ttl":null,"input":null,"output":null,"username":null,"server_key":null,"pkcs1_padding":false,"identity":null,"ssh_options":[],"ca_file":null,"trace":false,"min_rate_bits_per_second":null,"max_loss_percent":null},"label":null,"tags":{},"error":null,"cut_short":false,"warnings":[{"code":"too-short","message":"up: 47.7 ms is too short for TCP to leave slow start well behind, so the path may be faster; test for longer, or use --omit"}],"checks":[],"client":{"program":"goodput 0.1.0","address":"127.0.0.1:56942","cpu":{"total_percent":3.58933734790891,"user_percent":3.58933734790891,"system_percent":0.0,"cores":2},"link":{"interface":"lo","network":"127.0.0.0/8","gateway":null,"receive_drops":0,"send_drops":0}},"server":{"program":"goodput 0.1.0","address":"127.0.0.1:45801","cpu":{"total_percent":1.122323484004247,"user_percent":1.122323484004247,"system_percent":0.0,"cores":2},"link":{"interface":"lo","network":"127.0.0.0/8","gateway":null,"receive_drops":0,"send_drops":0}},"up":{"bits_per_second":175976294.51412895,"basis":"receiver","sent_bytes":1048576,"received_bytes":1048576,"seconds":0.047668966,"sender_seconds":0.047668966,"tcp":{"retransmits":0,"rtt_seconds":0.000028,"min_rtt_seconds":0.000028,"max_rtt_seconds":0.000028,"base_rtt_seconds":0.00001,"congestion_window_bytes":1178694,"receive_window_bytes":722944,"receive_window_limited_seconds":0.0,"send_buffer_limited_seconds":0.0,"reorder_events":0,"mss_bytes":65483,"congestion":"bbr","slow_start":false},"udp":null,"streams":[{"id":1,"local_address":"127.0.0.1:56954","remote_address":"127.0.0.1:45801","bits_per_second":175976294.51412895,"basis":"receiver","sent_bytes":1048576,"received_bytes":1048576,"seconds":0.047668966,"sender_seconds":0.047668966,"tcp":{"retransmits":0,"rtt_seconds":0.000028,"min_rtt_seconds":0.000028,"max_rtt_seconds":0.000028,"base_rtt_seconds":0.00001,"congestion_window_bytes":1178694,"receive_window_bytes":722944,"receive_window_limited_seconds":0.0,"send_buffer_limited_seconds":0.0,"reorder_events":0,"mss_bytes":65483,"congestion":"bbr","slow_start":false},"udp":null}],"intervals":[{"start":0.0,"end":0.047668966,"bytes":1048576,"bits_per_second":175976294.51412895,"basis":"receiver","tcp":{"retransmits":0,"rtt_seconds":0.005878,"rtt_variation_seconds":0.011711,"congestion_window_bytes":1178694,"receive_window_bytes":722944,"path_mtu":65535,"reorder_events":0},"udp":null}],"latency":null,"sender":{"method":"sendfile","buffer_bytes":3939840,"granted_window_bytes":null,"busiest_thread_percent":4},"receiver":{"method":"discard","buffer_bytes":799776,"granted_window_bytes":null,"busiest_thread_percent":1},"pacing":null,"startup":null,"far_disk":null},"down":null,"route":null,"imported_from":null}');
INSERT INTO records VALUES(4,'{"schema":1,"id":"rqr7dnyn9sh3","time":"2026-12-25T09:16:32.466834092Z","role":"client","source":"laptop","target":"iperf3://127.0.0.1:45801","plan":{"transport":"tcp","direction":"up","time_seconds":10.0,"bytes":null,"blocks":null,"streams":1,"rate_bits_per_second":null,"burst":null,"length_bytes":null,"window_bytes":null,"mss_bytes":null,"congestion":null,"no_delay":false,"fq_rate_bits_per_second":null,"tos":null,"flow_label":null,"dont_fragment":false,"ip_version":null,"bind":null,"device":null,"local_port":null,"data_port":null,"affinity":[],"server_affinity":null,"timeout_seconds":10.0,"omit_seconds":0.0,"interval_seconds":1.0,"copy":false,"payload":"random","exclusive":false,"ttl":null,"input":null,"output":null,"username":null,"server_key":null,"pkcs1_padding":false,"identity":null,"ssh_options":[],"ca_file":null,"trace":false,"min_rate_bits_per_second":null,"max_loss_percent":null},"label":null,"tags":{},"error":"127.0.0.1:45801 refused the connection; start a server there with ''goodput serve --port 45801'' or ''iperf3 -s -p 45801''","cut_short":false,"warnings":[],"checks":[],"client":{"program":"goodput 0.1.0","address":null,"cpu":null,"link":null},"server":null,"up":null,"down":null,"route":null,"imported_from":null}');
CREATE TABLE runs (
    run INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    time_ns INTEGER NOT NULL,
    role TEXT NOT NULL,
    source TEXT NOT NULL,
    target TEXT NOT NULL,
    scheme TEXT NOT NULL,
    host TEXT NOT NULL,
    port INTEGER NOT NULL,
    file TEXT NOT NULL,
    address TEXT NOT NULL,
    label TEXT,
    tags TEXT NOT NULL,
    transport TEXT NOT NULL,
    outcome TEXT NOT NULL,
    up_bits_per_second REAL,
    down_bits_per_second REAL,
    -- The format it was imported from; NULL if it was measured with this history.
    imported TEXT,
    study TEXT REFERENCES studies,
    cell INTEGER
);
INSERT INTO runs VALUES(1,'n41wxvgg0g2b',1798190191236822849,'client','laptop','iperf3://127.0.0.1:45801','iperf3','127.0.0.1',45801,'','127.0.0.1','Büro','{"band":"5GHz"}','udp','complete',NULL,984640.0,NULL,NULL,NULL);
INSERT INTO runs VALUES(2,'w9wf5d7j38mg',1798190191572902482,'client','laptop','iperf3://127.0.0.1:45801','iperf3','127.0.0.1',45801,'','127.0.0.1',NULL,'{}','tcp','complete',172613460.07143104076,NULL,NULL,'p7k8x3ay3qkp',0);
INSERT INTO runs VALUES(3,'xpxe7bfg8fst',1798190191869797469,'client','laptop','iperf3://127.0.0.1:45801','iperf3','127.0.0.1',45801,'','127.0.0.1',NULL,'{}','tcp','complete',175976294.51412895321,NULL,NULL,'p7k8x3ay3qkp',0);
INSERT INTO runs VALUES(4,'rqr7dnyn9sh3',1798190192466834092,'client','laptop','iperf3://127.0.0.1:45801','iperf3','127.0.0.1',45801,'','127.0.0.1',NULL,'{}','tcp','failed',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE tags (
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (run, name)
) WITHOUT ROWID;
INSERT INTO tags VALUES('band','5GHz',1);
CREATE TABLE pools (
    pool INTEGER PRIMARY KEY,
    address TEXT NOT NULL,
    role TEXT NOT NULL,
    source TEXT NOT NULL,
    interface TEXT NOT NULL,
    network TEXT NOT NULL,
    gateway TEXT NOT NULL,
    direction TEXT NOT NULL,
    scheme TEXT NOT NULL,
    port INTEGER NOT NULL,
    settings TEXT NOT NULL,
    UNIQUE (address, role, source, interface, network, gateway, direction, scheme, port, settings)
);
INSERT INTO pools VALUES(1,'127.0.0.1','client','laptop','lo','127.0.0.0/8','','down','iperf3',45801,'{"length":"1448","rate":"1000000","udp":""}');
INSERT INTO pools VALUES(2,'127.0.0.1','client','laptop','lo','127.0.0.0/8','','up','iperf3',45801,'{}');
CREATE TABLE pool_hosts (
    host TEXT NOT NULL,
    pool INTEGER NOT NULL REFERENCES pools ON DELETE CASCADE,
    PRIMARY KEY (pool, host)
) WITHOUT ROWID;
INSERT INTO pool_hosts VALUES('127.0.0.1',1);
INSERT INTO pool_hosts VALUES('127.0.0.1',2);
CREATE TABLE rates (
    pool INTEGER NOT NULL REFERENCES pools,
    time_ns INTEGER NOT NULL,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    bits_per_second REAL NOT NULL,
    seconds REAL NOT NULL,
    PRIMARY KEY (pool, time_ns, run)
) WITHOUT ROWID;
INSERT INTO rates VALUES(1,1798190191236822849,1,984640.0,0.2000000000000000111);
INSERT INTO rates VALUES(2,1798190191572902482,2,172613460.07143104076,0.04859764700000000076);
INSERT INTO rates VALUES(2,1798190191869797469,3,175976294.51412895321,0.047668966000000000116);
CREATE TABLE studies (
    id TEXT NOT NULL PRIMARY KEY,
    time_ns INTEGER NOT NULL,
    json TEXT NOT NULL
);
INSERT INTO studies VALUES('p7k8x3ay3qkp',1798190191530048736,'{"schema":1,"id":"p7k8x3ay3qkp","time":"2026-12-25T09:16:31.530048736Z","design":{"targets":["iperf3://127.0.0.1:45801"],"has_secrets":false,"settings":[["bytes","1M"]],"vary":[],"repeat":2,"warmup":0,"pause_seconds":0.0,"until_percent":null},"error":null,"cut_short":false,"warnings":[],"cells":[{"target":"iperf3://127.0.0.1:45801","varied":{},"runs":[],"failed":0,"up":null,"down":null,"checks":[]}],"choices":[]}');
CREATE INDEX runs_by_study ON runs (study) WHERE study IS NOT NULL;
CREATE INDEX runs_by_time ON runs (time_ns);
CREATE INDEX tags_by_value ON tags (name, value);
CREATE INDEX rates_by_run ON rates (run);
COMMIT;
