"""An application whose products are recorded. With no GPU, the two files beside it stand for its records."""

import torch

torch.nn.Linear(1024, 2048, device="cuda", dtype=torch.bfloat16)(torch.ones(8, 1024, device="cuda").bfloat16())
