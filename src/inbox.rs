//! A bounded queue from which one task takes all that is waiting.

use doorbuster_core::Refusal;
use tokio::sync::{Mutex, mpsc};

pub(crate) struct Inbox<T> {
    sender: mpsc::Sender<T>,
    receiver: Mutex<mpsc::Receiver<T>>,
}

impl<T> Inbox<T> {
    pub fn new(waiting_max: usize) -> Self {
        let (sender, receiver) = mpsc::channel(waiting_max);
        Self { sender, receiver: Mutex::new(receiver) }
    }

    pub fn offer(&self, work: T) -> Result<(), Refusal> {
        self.sender.try_send(work).map_err(|_| Refusal::Busy)
    }

    /// Waits for one, and never for more.
    pub async fn next_batch(&self, count_max: usize) -> Vec<T> {
        let mut batch = Vec::new();
        self.receiver.lock().await.recv_many(&mut batch, count_max).await;
        batch
    }
}
