from annotation.routing import pages_of
from learning import views

urlpatterns = pages_of(views)
