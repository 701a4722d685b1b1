# %% imports
import torch
from torch import nn

# %% data
torch.manual_seed(0)
X = torch.randn(4000, 20)
y = (X[:, 0] * X[:, 1] > 0).float()

# %% model
model = nn.Sequential(nn.Linear(20, 128), nn.ReLU(), nn.Linear(128, 1))
opt = torch.optim.Adam(model.parameters(), lr=1e-2)

# %% train
for _ in range(600):
    opt.zero_grad()
    loss = nn.functional.binary_cross_entropy_with_logits(model(X).squeeze(1), y)
    loss.backward()
    opt.step()
print(f"loss {loss.item():.5f}")

# %% predict
model.eval()
with torch.no_grad():
    prob = torch.sigmoid(model(X).squeeze(1))

# %% accuracy
print("accuracy", ((prob > 0.5).float() == y).float().mean().item())
