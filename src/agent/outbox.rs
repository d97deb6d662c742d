pub type Outbox = crate::outbox::Outbox<super::Effect>;
