"""Every model, by the name that callers give it."""

from olskit.models.glm.model import GLM, Logit, PoissonModel
from olskit.models.gls.model import GLS
from olskit.models.iv.model import IV
from olskit.models.model import Model
from olskit.models.ols import OLS
from olskit.models.penalised.lasso import Lasso
from olskit.models.penalised.ridge import Ridge
from olskit.models.quantile.model import Quantile
from olskit.models.robust.model import Robust

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (OLS, IV, GLS, Ridge, Lasso, GLM, Logit, PoissonModel, Robust, Quantile)
}
