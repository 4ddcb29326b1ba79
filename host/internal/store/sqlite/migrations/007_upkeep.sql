-- A delivery's history. Sends and acknowledgements are in ack_states, and left out so that they cost no more.
CREATE INDEX macp_host_audit_delivery ON audit_log (delivery_id)
WHERE event_type <> 'message.send' AND event_type <> 'message.ack' AND delivery_id NOT NULL;

CREATE INDEX macp_host_record_age ON macp_host_record (last_ms);
CREATE INDEX macp_host_receipts_until ON macp_host_receipts (until_s);
