package tables

import (
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

type receipts struct{ *base }

func (t *Tx) Receipts() store.Receipts { return receipts{&t.base} }

func receiptScope(senderID, key string) Scope { return Scope{ofReceipt, senderID + "/" + key} }

func (t receipts) Get(senderID, key string, now time.Time) (result json.RawMessage, err error) {
	const query = `SELECT result_json FROM macp_host_receipts WHERE sender_id = ? AND idempotency_key = ? AND until_s >= ?`
	_, err = One(t.locked(receiptScope(senderID, key)), query, []any{senderID, key, now.Unix()}, Raw(&result))
	return result, err
}

func (t receipts) Put(senderID, key string, result json.RawMessage, until time.Time) {
	t.locked(receiptScope(senderID, key)).Write(`
		INSERT INTO macp_host_receipts VALUES (?1, ?2, ?3, ?4)
		ON CONFLICT (sender_id, idempotency_key) DO UPDATE SET result_json = ?3, until_s = ?4`,
		senderID, key, string(result), until.Unix())
}
