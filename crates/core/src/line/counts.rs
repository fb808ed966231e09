//! Counts those who still wait ahead of any rank, in logarithmic time: a Fenwick tree over ones and zeros.

/// The cell at `index` sums the ranks from `index & (index + 1)` to `index`.
#[derive(Default)]
pub(super) struct Counts(Vec<u32>);

impl Counts {
    /// Adds a rank that waits.
    pub fn push(&mut self) {
        let index = self.0.len();
        let (mut sum, mut end) = (1, index);
        while end > index & (index + 1) {
            sum += self.0[end - 1];
            end &= end - 1;
        }
        self.0.push(sum);
    }

    pub fn remove(&mut self, mut rank: usize) {
        while let Some(cell) = self.0.get_mut(rank) {
            *cell -= 1;
            rank |= rank + 1;
        }
    }

    pub fn ahead_of(&self, mut rank: usize) -> u32 {
        let mut sum = 0;
        while rank > 0 {
            sum += self.0[rank - 1];
            rank &= rank - 1;
        }
        sum
    }
}
