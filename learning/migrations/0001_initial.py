import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('annotation', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Forecast',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('sample', models.IntegerField()),
                ('answers_per_mention', models.FloatField()),
                ('accuracy', models.FloatField()),
                ('curve', models.JSONField()),
                ('majority', models.JSONField()),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='forecasts', to='annotation.project')),
                ('simulation', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='annotation.project')),
            ],
        ),
        migrations.CreateModel(
            name='Report',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('updated', models.DateTimeField(auto_now=True)),
                ('answers', models.IntegerField()),
                ('settled', models.IntegerField()),
                ('accuracy', models.FloatField()),
                ('low', models.FloatField()),
                ('high', models.FloatField()),
                ('basis', models.CharField(max_length=6)),
                ('raw_agreement', models.FloatField(null=True)),
                ('krippendorff_alpha', models.FloatField(null=True)),
                ('agreement_note', models.TextField(blank=True)),
                ('sway', models.FloatField(null=True)),
                ('blind_sway', models.FloatField(null=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='reports', to='annotation.project')),
            ],
        ),
        migrations.CreateModel(
            name='SpotCheck',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('claimed', models.FloatField()),
                ('upheld', models.BooleanField()),
                ('mention', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='annotation.mention')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='spot_checks', to='annotation.project')),
            ],
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.IntegerField()),
                ('state', models.CharField(choices=[('training', 'Training'), ('accepted', 'Accepted'), ('rejected', 'Rejected'), ('failed', 'Failed')], default='training', max_length=8)),
                ('reason', models.TextField(blank=True)),
                ('started', models.DateTimeField(auto_now_add=True)),
                ('finished', models.DateTimeField(null=True)),
                ('has_weights', models.BooleanField(default=False)),
                ('settings', models.JSONField()),
                ('content_version', models.IntegerField()),
                ('answers', models.IntegerField()),
                ('corrections', models.IntegerField(default=0)),
                ('withdrawals', models.IntegerField(default=0)),
                ('metrics', models.JSONField(default=dict)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='annotation.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'number'), name='one_run_a_number')],
            },
        ),
    ]
