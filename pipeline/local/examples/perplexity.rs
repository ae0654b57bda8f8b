//! Prints the embedded LLM's perplexity on the text of its standard input.

use std::error::Error;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let text = std::io::read_to_string(std::io::stdin())?;
    println!("{}", antiphon_local::Models::new().perplexity(text).await?);
    Ok(())
}
