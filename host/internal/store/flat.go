package store

import (
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Flat is a transaction with all methods on one type.
type Flat interface {
	StoredBytes(agentID string) (int64, error)
	Charge(agentID, item string) (int64, error)
	PutCharge(agentID, item string, bytes int64)
	Requests(agentID string, day int64) (int, error)
	PutRequests(agentID string, day int64, count int)
	AddEntry(AuditEntry)
	Entries(q AuditQuery) ([]AuditEntry, error)
	PutToken(Token)
	Token(hash []byte) (*Token, error)
	Tokens() ([]Token, error)
	DeleteToken(tokenID string)
	Lease(leaseID string) (*Lease, error)
	LeasesOver(now time.Time) ([]Lease, error)
	PutLease(Lease)
	DeleteLease(leaseID string)
	LeasesOf(agentID string) ([]Lease, error)
	Atomic(fn func() error) error
	Announce(Event)
	Audit(AuditEvent)
	Session(agentID string) (*Session, error)
	SessionOwner(sessionID string) (agentID string, err error)
	AllSessions() ([]Session, error)
	PutSession(Session)
	EndSession(agentID string)
	ChannelOpen(channelID string) (bool, error)
	Members(channelID string) ([]string, error)
	IsMember(channelID, agentID, sessionID string) (bool, error)
	ChannelsOf(agentID string) ([]string, error)
	Join(channelID, agentID, sessionID string, now time.Time)
	Leave(channelID, agentID string)
	LeaveAll(agentID string)
	Preload(agentIDs []string)
	Queue(agentID string, now time.Time) (Queue, error)
	Pending(q PendingQuery, visit func(*Delivery) bool) error
	Larger(q PendingQuery) ([]Ref, error)
	Lapsed(agentID string, now time.Time) ([]Overdue, error)
	Weakest(agentID string, now time.Time) (*Ref, error)
	Ref(deliveryID string) (*Ref, error)
	Delivery(deliveryID string) (*Delivery, error)
	Copies(messageID string) ([]Copy, error)
	Since(position int64, limit int, visit func(*Delivery) bool) error
	Insert(*Delivery)
	SetState(ref Ref, state string)
	Extend(ref Ref, ttlSeconds int64)
	RecordAck(deliveryID, level string, now time.Time)
	Receipt(senderID, key string, now time.Time) (json.RawMessage, error)
	PutReceipt(senderID, key string, result json.RawMessage, until time.Time)
	Hosted(agentID string) (*Reservation, error)
	PutHosted(Reservation)
	DeleteHosted(agentID string)
	Holder(agentID string) (*Owner, error)
	PutHolder(Owner)
	Guards() ([]Guard, error)
	PutGuard(Guard)
	DeleteGuard(entryID string)
	WithLapsedMail(all bool, now time.Time) ([]string, error)
	PutRetry(ref Ref, attempts int, notBefore time.Time)
	NextRetry(agentID string, now time.Time) (time.Time, error)
	PutDeadLetter(DeadLetter)
	DeadLetters(q DeadLetterQuery) ([]DeadLetter, error)
	CountDeadLetters() (map[string]int, error)
	CloseDeadLetter(deliveryID string, now time.Time)
	Lost(agentID string, since time.Time) ([]Ref, error)
	Timer(agentID, name string) (*Timer, error)
	Timers(agentID string, limit int) ([]Timer, error)
	PutTimer(Timer)
	DeleteTimer(agentID, name string)
	Tick(name string) (time.Time, error)
	PutTick(name string, tick time.Time)
	Value(agentID, key string) (json.RawMessage, error)
	Values(agentID, prefix, after string, limit int, visit func(key string, value json.RawMessage) bool) error
	PutValue(agentID, key string, value json.RawMessage)
	DeleteValue(agentID, key string)
	Passages(kind string, shelves []MemoryScope, visit func(Passage) bool) error
	Status(agentID string) (*Status, error)
	PutStatus(Status)
	Claims(q ClaimQuery, visit func(abi.Claim) bool) error
	CountClaims(now time.Time) (map[string]int64, error)
	PutClaim(abi.Claim)
	ReleaseClaim(claimID, path, reason string, now time.Time)
	Memories(shelves []MemoryScope, visit func(Memory) bool) error
	Slot(shelf MemoryScope, key string, visit func(Memory) bool) error
	Memory(memoryID string) (*Memory, error)
	CountMemories(MemoryScope) (int64, error)
	PutMemory(Memory)
	ArchiveSlot(shelf MemoryScope, key, reason string, now time.Time) (int64, error)
	Profile(slug string) (*Profile, error)
	Profiles(visit func(Profile) bool) error
	PutProfile(p Profile, authorAgentID string)
	Goal(goalID string) (*abi.Goal, error)
	BareGoal(goalID string) (*abi.Goal, error)
	Goals(q GoalQuery, visit func(abi.Goal) bool) error
	PutGoal(abi.Goal)
	Task(taskID string) (*Task, error)
	Tasks(q TaskQuery, visit func(Task) bool) error
	Subtasks(taskID string, visit func(Task) bool) error
	PutTask(Task)
	ArchiveTasks(q TaskQuery, now time.Time) (int64, error)
	Docs(visit func(Doc) bool) error
	Doc(path string) (*Doc, error)
	DocByID(docID string) (*Doc, error)
	ReplaceVault(rootPath, agentID string, docs []Doc, now time.Time)
	WatchesOf(agentID string) ([]Watch, error)
	Watchers(topic string) ([]Watch, error)
	Watched(topicPrefix string) (bool, error)
	PutWatch(Watch)
	DeleteWatch(agentID, watchID string)
	DeleteWatches(agentID string)
	Run(runID string) (*Run, error)
	RunByKey(idempotencyKey string) (*Run, error)
	FindRuns(q RunQuery) (page []Run, total int, err error)
	OpenRuns(limit int) ([]Run, error)
	PutRun(*Run)
	RunDocument(runID, name string) (json.RawMessage, error)
	PutRunDocument(runID, name string, text json.RawMessage)
	RunEvents(runID string, after int64, eventType string, visit func(abi.RunEvent) bool) error
	RunMessage(runID, messageID string) (*abi.RunEvent, error)
	AppendRunEvent(e abi.RunEvent, messageID string)
	Seats(runID string) ([]Seat, error)
	Seat(runID, participantID string) (*Seat, error)
	SeatByKey(hash []byte) (*Seat, error)
	NextSeat(agentID string) (*Seat, error)
	PutSeat(*Seat)
	WakeSeats(runID string, now time.Time) ([]string, error)
	Policy(policyID string) (json.RawMessage, error)
	PutPolicy(policyID string, definition json.RawMessage)
	Backlogs(now time.Time) (map[string]Backlog, error)
	Memberships() (map[string][]string, error)
	PositionUpTo(position int64) (int64, error)
	Skim(through int64, withText bool, visit func(DeliverySummary) bool) error
	Glance(deliveryID string) (*DeliverySummary, error)
	History(deliveryID string) ([]Step, error)
	LatestMemories(visit func(Memory) bool) error
}

// Split adapts it.
func Split(f Flat) Tx { return split{f} }

type split struct{ Flat }

type flatSessions struct{ f Flat }

func (s split) Sessions() Sessions                          { return flatSessions{s.Flat} }
func (x flatSessions) Get(agentID string) (*Session, error) { return x.f.Session(agentID) }
func (x flatSessions) Owner(sessionID string) (agentID string, err error) {
	return x.f.SessionOwner(sessionID)
}
func (x flatSessions) List() ([]Session, error) { return x.f.AllSessions() }
func (x flatSessions) Put(a0 Session)           { x.f.PutSession(a0) }
func (x flatSessions) End(agentID string)       { x.f.EndSession(agentID) }

type flatChannels struct{ f Flat }

func (s split) Channels() Channels                                { return flatChannels{s.Flat} }
func (x flatChannels) IsOpen(channelID string) (bool, error)      { return x.f.ChannelOpen(channelID) }
func (x flatChannels) Members(channelID string) ([]string, error) { return x.f.Members(channelID) }
func (x flatChannels) IsMember(channelID, agentID, sessionID string) (bool, error) {
	return x.f.IsMember(channelID, agentID, sessionID)
}
func (x flatChannels) OfAgent(agentID string) ([]string, error) { return x.f.ChannelsOf(agentID) }
func (x flatChannels) Join(channelID, agentID, sessionID string, now time.Time) {
	x.f.Join(channelID, agentID, sessionID, now)
}
func (x flatChannels) Leave(channelID, agentID string) { x.f.Leave(channelID, agentID) }
func (x flatChannels) LeaveAll(agentID string)         { x.f.LeaveAll(agentID) }

type flatDeliveries struct{ f Flat }

func (s split) Deliveries() Deliveries             { return flatDeliveries{s.Flat} }
func (x flatDeliveries) Preload(agentIDs []string) { x.f.Preload(agentIDs) }
func (x flatDeliveries) Queue(agentID string, now time.Time) (Queue, error) {
	return x.f.Queue(agentID, now)
}
func (x flatDeliveries) Pending(q PendingQuery, visit func(*Delivery) bool) error {
	return x.f.Pending(q, visit)
}
func (x flatDeliveries) Oversized(q PendingQuery) ([]Ref, error) { return x.f.Larger(q) }
func (x flatDeliveries) Overdue(agentID string, now time.Time) ([]Overdue, error) {
	return x.f.Lapsed(agentID, now)
}
func (x flatDeliveries) AgentsWithOverdue(all bool, now time.Time) ([]string, error) {
	return x.f.WithLapsedMail(all, now)
}
func (x flatDeliveries) NextToEvict(agentID string, now time.Time) (*Ref, error) {
	return x.f.Weakest(agentID, now)
}
func (x flatDeliveries) Ref(deliveryID string) (*Ref, error)        { return x.f.Ref(deliveryID) }
func (x flatDeliveries) Get(deliveryID string) (*Delivery, error)   { return x.f.Delivery(deliveryID) }
func (x flatDeliveries) OfMessage(messageID string) ([]Copy, error) { return x.f.Copies(messageID) }
func (x flatDeliveries) Since(position int64, limit int, visit func(*Delivery) bool) error {
	return x.f.Since(position, limit, visit)
}
func (x flatDeliveries) Lost(agentID string, since time.Time) ([]Ref, error) {
	return x.f.Lost(agentID, since)
}
func (x flatDeliveries) NextRetry(agentID string, now time.Time) (time.Time, error) {
	return x.f.NextRetry(agentID, now)
}
func (x flatDeliveries) Insert(a0 *Delivery)                 { x.f.Insert(a0) }
func (x flatDeliveries) SetState(ref Ref, state string)      { x.f.SetState(ref, state) }
func (x flatDeliveries) ExtendTTL(ref Ref, ttlSeconds int64) { x.f.Extend(ref, ttlSeconds) }
func (x flatDeliveries) RecordAck(deliveryID, level string, now time.Time) {
	x.f.RecordAck(deliveryID, level, now)
}
func (x flatDeliveries) PutRetry(ref Ref, attempts int, notBefore time.Time) {
	x.f.PutRetry(ref, attempts, notBefore)
}

type flatReceipts struct{ f Flat }

func (s split) Receipts() Receipts { return flatReceipts{s.Flat} }
func (x flatReceipts) Get(senderID, key string, now time.Time) (json.RawMessage, error) {
	return x.f.Receipt(senderID, key, now)
}
func (x flatReceipts) Put(senderID, key string, result json.RawMessage, until time.Time) {
	x.f.PutReceipt(senderID, key, result, until)
}

type flatDeadLetters struct{ f Flat }

func (s split) DeadLetters() DeadLetters                               { return flatDeadLetters{s.Flat} }
func (x flatDeadLetters) Put(a0 DeadLetter)                            { x.f.PutDeadLetter(a0) }
func (x flatDeadLetters) List(q DeadLetterQuery) ([]DeadLetter, error) { return x.f.DeadLetters(q) }
func (x flatDeadLetters) CountByAgent() (map[string]int, error)        { return x.f.CountDeadLetters() }
func (x flatDeadLetters) Close(deliveryID string, now time.Time) {
	x.f.CloseDeadLetter(deliveryID, now)
}

type flatReservations struct{ f Flat }

func (s split) Reservations() Reservations                          { return flatReservations{s.Flat} }
func (x flatReservations) Get(agentID string) (*Reservation, error) { return x.f.Hosted(agentID) }
func (x flatReservations) Put(a0 Reservation)                       { x.f.PutHosted(a0) }
func (x flatReservations) Delete(agentID string)                    { x.f.DeleteHosted(agentID) }

type flatOwners struct{ f Flat }

func (s split) Owners() Owners                          { return flatOwners{s.Flat} }
func (x flatOwners) Get(agentID string) (*Owner, error) { return x.f.Holder(agentID) }
func (x flatOwners) Put(a0 Owner)                       { x.f.PutHolder(a0) }

type flatGuards struct{ f Flat }

func (s split) Guards() Guards              { return flatGuards{s.Flat} }
func (x flatGuards) List() ([]Guard, error) { return x.f.Guards() }
func (x flatGuards) Put(a0 Guard)           { x.f.PutGuard(a0) }
func (x flatGuards) Delete(entryID string)  { x.f.DeleteGuard(entryID) }

type flatTimers struct{ f Flat }

func (s split) Timers() Timers                                { return flatTimers{s.Flat} }
func (x flatTimers) Get(agentID, name string) (*Timer, error) { return x.f.Timer(agentID, name) }
func (x flatTimers) List(agentID string, limit int) ([]Timer, error) {
	return x.f.Timers(agentID, limit)
}
func (x flatTimers) Put(a0 Timer)                { x.f.PutTimer(a0) }
func (x flatTimers) Delete(agentID, name string) { x.f.DeleteTimer(agentID, name) }

type flatSchedules struct{ f Flat }

func (s split) Schedules() Schedules                            { return flatSchedules{s.Flat} }
func (x flatSchedules) LastTick(name string) (time.Time, error) { return x.f.Tick(name) }
func (x flatSchedules) PutLastTick(name string, tick time.Time) { x.f.PutTick(name, tick) }

type flatState struct{ f Flat }

func (s split) State() State                                         { return flatState{s.Flat} }
func (x flatState) Get(agentID, key string) (json.RawMessage, error) { return x.f.Value(agentID, key) }
func (x flatState) Scan(agentID, prefix, after string, limit int, visit func(key string, value json.RawMessage) bool) error {
	return x.f.Values(agentID, prefix, after, limit, visit)
}
func (x flatState) Put(agentID, key string, value json.RawMessage) { x.f.PutValue(agentID, key, value) }
func (x flatState) Delete(agentID, key string)                     { x.f.DeleteValue(agentID, key) }

type flatUsage struct{ f Flat }

func (s split) Usage() Usage                                    { return flatUsage{s.Flat} }
func (x flatUsage) StoredBytes(agentID string) (int64, error)   { return x.f.StoredBytes(agentID) }
func (x flatUsage) Charge(agentID, item string) (int64, error)  { return x.f.Charge(agentID, item) }
func (x flatUsage) PutCharge(agentID, item string, bytes int64) { x.f.PutCharge(agentID, item, bytes) }
func (x flatUsage) Requests(agentID string, day int64) (int, error) {
	return x.f.Requests(agentID, day)
}
func (x flatUsage) PutRequests(agentID string, day int64, count int) {
	x.f.PutRequests(agentID, day, count)
}

type flatAuditEntries struct{ f Flat }

func (s split) AuditEntries() AuditEntries                         { return flatAuditEntries{s.Flat} }
func (x flatAuditEntries) Add(a0 AuditEntry)                       { x.f.AddEntry(a0) }
func (x flatAuditEntries) List(q AuditQuery) ([]AuditEntry, error) { return x.f.Entries(q) }

type flatTokens struct{ f Flat }

func (s split) Tokens() Tokens                          { return flatTokens{s.Flat} }
func (x flatTokens) Put(a0 Token)                       { x.f.PutToken(a0) }
func (x flatTokens) ByHash(hash []byte) (*Token, error) { return x.f.Token(hash) }
func (x flatTokens) List() ([]Token, error)             { return x.f.Tokens() }
func (x flatTokens) Delete(tokenID string)              { x.f.DeleteToken(tokenID) }

type flatLeases struct{ f Flat }

func (s split) Leases() Leases                               { return flatLeases{s.Flat} }
func (x flatLeases) Get(leaseID string) (*Lease, error)      { return x.f.Lease(leaseID) }
func (x flatLeases) Expired(now time.Time) ([]Lease, error)  { return x.f.LeasesOver(now) }
func (x flatLeases) OfAgent(agentID string) ([]Lease, error) { return x.f.LeasesOf(agentID) }
func (x flatLeases) Put(a0 Lease)                            { x.f.PutLease(a0) }
func (x flatLeases) Delete(leaseID string)                   { x.f.DeleteLease(leaseID) }

type flatOverview struct{ f Flat }

func (s split) Overview() Overview                                        { return flatOverview{s.Flat} }
func (x flatOverview) Backlogs(now time.Time) (map[string]Backlog, error) { return x.f.Backlogs(now) }
func (x flatOverview) Memberships() (map[string][]string, error)          { return x.f.Memberships() }
func (x flatOverview) PositionUpTo(position int64) (int64, error)         { return x.f.PositionUpTo(position) }
func (x flatOverview) ScanBackward(through int64, withText bool, visit func(DeliverySummary) bool) error {
	return x.f.Skim(through, withText, visit)
}
func (x flatOverview) Summary(deliveryID string) (*DeliverySummary, error) {
	return x.f.Glance(deliveryID)
}
func (x flatOverview) History(deliveryID string) ([]Step, error)    { return x.f.History(deliveryID) }
func (x flatOverview) LatestMemories(visit func(Memory) bool) error { return x.f.LatestMemories(visit) }

type flatRuns struct{ f Flat }

func (s split) Runs() Runs                                            { return flatRuns{s.Flat} }
func (x flatRuns) Get(runID string) (*Run, error)                     { return x.f.Run(runID) }
func (x flatRuns) ByKey(idempotencyKey string) (*Run, error)          { return x.f.RunByKey(idempotencyKey) }
func (x flatRuns) Find(q RunQuery) (page []Run, total int, err error) { return x.f.FindRuns(q) }
func (x flatRuns) ListOpen(limit int) ([]Run, error)                  { return x.f.OpenRuns(limit) }
func (x flatRuns) Put(a0 *Run)                                        { x.f.PutRun(a0) }
func (x flatRuns) Document(runID, name string) (json.RawMessage, error) {
	return x.f.RunDocument(runID, name)
}
func (x flatRuns) PutDocument(runID, name string, text json.RawMessage) {
	x.f.PutRunDocument(runID, name, text)
}
func (x flatRuns) Events(runID string, after int64, eventType string, visit func(abi.RunEvent) bool) error {
	return x.f.RunEvents(runID, after, eventType, visit)
}
func (x flatRuns) Message(runID, messageID string) (*abi.RunEvent, error) {
	return x.f.RunMessage(runID, messageID)
}
func (x flatRuns) AppendEvent(e abi.RunEvent, messageID string) { x.f.AppendRunEvent(e, messageID) }

type flatSeats struct{ f Flat }

func (s split) Seats() Seats                           { return flatSeats{s.Flat} }
func (x flatSeats) OfRun(runID string) ([]Seat, error) { return x.f.Seats(runID) }
func (x flatSeats) Get(runID, participantID string) (*Seat, error) {
	return x.f.Seat(runID, participantID)
}
func (x flatSeats) ByKey(hash []byte) (*Seat, error)      { return x.f.SeatByKey(hash) }
func (x flatSeats) NextDue(agentID string) (*Seat, error) { return x.f.NextSeat(agentID) }
func (x flatSeats) Put(a0 *Seat)                          { x.f.PutSeat(a0) }
func (x flatSeats) Wake(runID string, now time.Time) ([]string, error) {
	return x.f.WakeSeats(runID, now)
}

type flatPolicies struct{ f Flat }

func (s split) Policies() Policies                                  { return flatPolicies{s.Flat} }
func (x flatPolicies) Get(policyID string) (json.RawMessage, error) { return x.f.Policy(policyID) }
func (x flatPolicies) Put(policyID string, definition json.RawMessage) {
	x.f.PutPolicy(policyID, definition)
}

type flatStatuses struct{ f Flat }

func (s split) Statuses() Statuses                         { return flatStatuses{s.Flat} }
func (x flatStatuses) Get(agentID string) (*Status, error) { return x.f.Status(agentID) }
func (x flatStatuses) Put(a0 Status)                       { x.f.PutStatus(a0) }

type flatClaims struct{ f Flat }

func (s split) Claims() Claims                                           { return flatClaims{s.Flat} }
func (x flatClaims) Scan(q ClaimQuery, visit func(abi.Claim) bool) error { return x.f.Claims(q, visit) }
func (x flatClaims) CountByAgent(now time.Time) (map[string]int64, error) {
	return x.f.CountClaims(now)
}
func (x flatClaims) Put(a0 abi.Claim) { x.f.PutClaim(a0) }
func (x flatClaims) Release(claimID, path, reason string, now time.Time) {
	x.f.ReleaseClaim(claimID, path, reason, now)
}

type flatMemories struct{ f Flat }

func (s split) Memories() Memories { return flatMemories{s.Flat} }
func (x flatMemories) Scan(shelves []MemoryScope, visit func(Memory) bool) error {
	return x.f.Memories(shelves, visit)
}
func (x flatMemories) ScanKey(shelf MemoryScope, key string, visit func(Memory) bool) error {
	return x.f.Slot(shelf, key, visit)
}
func (x flatMemories) Get(memoryID string) (*Memory, error) { return x.f.Memory(memoryID) }
func (x flatMemories) Count(a0 MemoryScope) (int64, error)  { return x.f.CountMemories(a0) }
func (x flatMemories) Put(a0 Memory)                        { x.f.PutMemory(a0) }
func (x flatMemories) ArchiveKey(shelf MemoryScope, key, reason string, now time.Time) (int64, error) {
	return x.f.ArchiveSlot(shelf, key, reason, now)
}

type flatProfiles struct{ f Flat }

func (s split) Profiles() Profiles                         { return flatProfiles{s.Flat} }
func (x flatProfiles) Get(slug string) (*Profile, error)   { return x.f.Profile(slug) }
func (x flatProfiles) Scan(visit func(Profile) bool) error { return x.f.Profiles(visit) }
func (x flatProfiles) Put(p Profile, authorAgentID string) { x.f.PutProfile(p, authorAgentID) }

type flatGoals struct{ f Flat }

func (s split) Goals() Goals                                          { return flatGoals{s.Flat} }
func (x flatGoals) Get(goalID string) (*abi.Goal, error)              { return x.f.Goal(goalID) }
func (x flatGoals) GetBare(goalID string) (*abi.Goal, error)          { return x.f.BareGoal(goalID) }
func (x flatGoals) Scan(q GoalQuery, visit func(abi.Goal) bool) error { return x.f.Goals(q, visit) }
func (x flatGoals) Put(a0 abi.Goal)                                   { x.f.PutGoal(a0) }

type flatTasks struct{ f Flat }

func (s split) Tasks() Tasks                                      { return flatTasks{s.Flat} }
func (x flatTasks) Get(taskID string) (*Task, error)              { return x.f.Task(taskID) }
func (x flatTasks) Scan(q TaskQuery, visit func(Task) bool) error { return x.f.Tasks(q, visit) }
func (x flatTasks) ScanSubtasks(taskID string, visit func(Task) bool) error {
	return x.f.Subtasks(taskID, visit)
}
func (x flatTasks) Put(a0 Task) { x.f.PutTask(a0) }
func (x flatTasks) Archive(q TaskQuery, now time.Time) (int64, error) {
	return x.f.ArchiveTasks(q, now)
}

type flatVault struct{ f Flat }

func (s split) Vault() Vault                         { return flatVault{s.Flat} }
func (x flatVault) Scan(visit func(Doc) bool) error  { return x.f.Docs(visit) }
func (x flatVault) ByPath(path string) (*Doc, error) { return x.f.Doc(path) }
func (x flatVault) ByID(docID string) (*Doc, error)  { return x.f.DocByID(docID) }
func (x flatVault) Replace(rootPath, agentID string, docs []Doc, now time.Time) {
	x.f.ReplaceVault(rootPath, agentID, docs, now)
}

type flatWatches struct{ f Flat }

func (s split) Watches() Watches                                     { return flatWatches{s.Flat} }
func (x flatWatches) OfAgent(agentID string) ([]Watch, error)        { return x.f.WatchesOf(agentID) }
func (x flatWatches) OnTopic(topic string) ([]Watch, error)          { return x.f.Watchers(topic) }
func (x flatWatches) AnyWithPrefix(topicPrefix string) (bool, error) { return x.f.Watched(topicPrefix) }
func (x flatWatches) Put(a0 Watch)                                   { x.f.PutWatch(a0) }
func (x flatWatches) Delete(agentID, watchID string)                 { x.f.DeleteWatch(agentID, watchID) }
func (x flatWatches) DeleteAll(agentID string)                       { x.f.DeleteWatches(agentID) }

type flatSearch struct{ f Flat }

func (s split) Search() Search { return flatSearch{s.Flat} }
func (x flatSearch) Passages(kind string, shelves []MemoryScope, visit func(Passage) bool) error {
	return x.f.Passages(kind, shelves, visit)
}

// Unsplit undoes Split.
func Unsplit(t Tx) Flat { return t.(split).Flat }
