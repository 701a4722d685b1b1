# %% imports
import torch
from transformers import GPT2Config, GPT2LMHeadModel

# %% load
# The size of distilgpt2, with random weights, so that nothing is downloaded.
torch.manual_seed(0)
model = GPT2LMHeadModel(GPT2Config(n_layer=6)).eval()

# %% generate
ids = torch.tensor([list(b"The capital of France is")])
print(model.generate(ids, max_new_tokens=5, do_sample=False, pad_token_id=50256)[0].tolist())
